package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
)

// summarize says who leads, or why nobody does.
func summarize(snapshots []survey.Snapshot) string {
	var leader string
	var reasons []string
	for _, s := range snapshots {
		if s.Pulse.Live() {
			leader = holderOf(&s)
		} else {
			reasons = append(reasons, printable.Text(s.Lock)+" "+whyLeaderless(&s))
		}
	}
	why := strings.Join(reasons, "; ")
	switch split := survey.Split(snapshots...); {
	case split != "":
		return split + "."
	case why == "":
		return leader + " leads."
	case slices.ContainsFunc(snapshots, func(s survey.Snapshot) bool { return s.Err != nil }):
		return "It can't be told who leads: " + why + "."
	case leader != "":
		return leader + " holds only a part: " + why + "."
	case survey.Undecided(snapshots):
		return "Nobody was seen to lead: " + why + "."
	default:
		return "Nobody leads: " + why + "."
	}
}

func whyLeaderless(s *survey.Snapshot) string {
	switch pulse, holder := s.Pulse, holderOf(s); {
	case s.Err != nil:
		return "can't be read"
	case pulse == survey.Shared:
		return "is a group of shards, which keeps plain candidates out"
	case pulse == survey.Stale:
		return fmt.Sprintf("has a stale holder, %s, and nobody took over", holder)
	case pulse == survey.Unseen:
		return fmt.Sprintf("is held by %s, which was not seen to renew", holder)
	case s.State == driver.Absent:
		return "has no record, so the name is wrong or no candidate has taken it"
	case s.State == driver.Released:
		return "was released, and nobody took it"
	default:
		return fmt.Sprintf("has a %s record", s.State)
	}
}
