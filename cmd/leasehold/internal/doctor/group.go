package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/printable"
)

// replicas is how many the lock's group has, or is said to have. It is zero for a plain election.
func (e *exam) replicas() int {
	spread := e.reader.Spread()
	switch {
	case spread == nil:
		return e.Replicas
	case spread.Table == nil || len(spread.Seats) == 0:
		return max(e.Replicas, 1)
	}
	// A seat's number can be as high as twice the replicas, for which seats allows.
	return max(e.Replicas, len(spread.Seats), (spread.Seats[len(spread.Seats)-1].Number+1)/2)
}

// seats is how many the Role should name. A rollout or a crash has old and new replicas side by side.
func (e *exam) seats() int { return min(2*e.replicas(), group.MaxSeats) }

func (e *exam) seatName(number int) string { return group.SeatName(e.Spec.Name, number) }

// checkSeatVerbs asks about the first seat, the last that is needed, and the last to spare.
func (e *exam) checkSeatVerbs(ctx context.Context, user string) {
	const check = "seats"
	if e.seats() == 0 {
		return
	}
	all := fmt.Sprintf("%s to %s", e.seatName(1), e.seatName(e.seats()))
	finding := Finding{Level: OK, Text: "the Role covers " + all}
	for _, number := range slices.Compact([]int{1, e.replicas(), e.seats()}) {
		denied, err := e.deniedVerbs(ctx, e.seatName(number))
		if err != nil {
			finding = Finding{Level: Advice, Text: "could not ask about the seats: " + errorText(err), Fix: "try kubectl auth can-i with " + all}
			break
		}
		if denied = slices.DeleteFunc(denied, func(verb string) bool { return verb == "create" }); len(denied) == 0 {
			continue
		}
		level, cost := Advice, "a crash is noticed later, or a slow store costs the shards"
		if slices.Contains(denied, "get") || slices.Contains(denied, "update") {
			if level, cost = Fault, "a replica gets no shards"; number > e.replicas() {
				level, cost = Advice, "a new replica may have to wait for an old one's seat"
			}
		}
		if finding.Level == OK || level == Fault && finding.Level != Fault {
			finding = Finding{Level: level, Fix: applyManifest(user) + "; it covers " + all,
				Text: fmt.Sprintf("may not %s the %s %s, so %s", strings.Join(denied, ", "), e.kind(), e.seatName(number), cost)}
		}
	}
	e.find(finding.Level, check, finding.Text, finding.Fix)
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Manifest != "" }) {
		e.findings[len(e.findings)-1].Manifest = e.manifest(user)
	}
}

func (n *notes) checkSpread(s *survey.Spread) {
	const check = "shards"
	switch {
	case errors.Is(s.Err, group.ErrNewerTable):
		n.find(Advice, check, errorText(s.Err), "run the doctor of the replicas' release")
		return
	case s.Err != nil:
		n.find(Advice, check, errorText(s.Err), "find out what else writes to it; a running replica makes it anew, so don't delete it")
		return
	case len(s.Seats) == 0:
		n.find(Advice, check, "the group has no replica, and its table keeps plain candidates out", "start a replica; to go back to one leader, delete the record")
	case s.Settling != 0:
		n.find(Advice, check, fmt.Sprintf("the table was made anew, and nobody works for up to %s", s.Settling), "wait, and find out what changed the table")
	}
	for i, seat := range s.Seats {
		has := fmt.Sprintf("%s has %d of %d in seat %d", printable.Text(seat.Identity), len(seat.Shards), s.Count(), seat.Number)
		switch seen := s.Pulses[i]; {
		case seen.Err != nil:
			n.find(Advice, check, has+", which can't be read: "+errorText(seen.Err), "check the permissions on the seats, and the store's health")
		case seen.Pulse == survey.Unseen:
			n.find(Advice, check, has+", and was not seen to renew", "run again with a longer --observe to be sure")
		case seen.Pulse != survey.Renewing:
			n.find(Advice, check, has+", which it has stopped renewing", "start a replica, which takes them over; if one is running, its log says what it waits for")
		case len(seat.Shards) > seat.Share:
			n.find(Advice, check, fmt.Sprintf("%s, and is draining %d of them", has, len(seat.Shards)-seat.Share),
				"if that lasts, its work ignores the end of its context")
		default:
			n.pass(check, "%s, and is renewing", has)
		}
	}
}

func summarizeSpread(s *survey.Spread) string {
	if s.Err != nil {
		return "It can't be told who has the shards: " + errorText(s.Err) + "."
	}
	var replicas, shards int
	for i, seat := range s.Seats {
		if s.Pulses[i].Live() && s.Settling == 0 {
			replicas, shards = replicas+1, shards+len(seat.Shards)
		}
	}
	switch replicas {
	case 0:
		return fmt.Sprintf("No replica was seen to work on the %d shards.", s.Count())
	case 1:
		return fmt.Sprintf("One replica has %d of %d shards.", shards, s.Count())
	default:
		return fmt.Sprintf("%d replicas share %d of %d shards.", replicas, shards, s.Count())
	}
}
