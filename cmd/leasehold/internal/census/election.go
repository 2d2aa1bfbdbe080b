package census

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/machine/group"
)

// Election is one lock, or a group of shards with its seats.
type Election struct {
	survey.Tracker
	Spec lockspec.Lock
	// Changes counts the terms that began while it was watched.
	Changes int64
	// Spread is nil unless it is a group.
	Spread *survey.Spread
	// Namesake is the lock of the other kind with the same name, or nil. NamesakeUnknown
	// is set if that kind could not be listed.
	Namesake        *Election
	NamesakeUnknown bool

	created time.Time
}

// A lock flaps if it has had many terms, and both their mean and the present one are short.
const (
	manyTerms = 10
	shortTerm = 10 * time.Minute
)

// Lifetime is from the object's creation to its last renewal.
func (e *Election) Lifetime() time.Duration { return e.Renewed.Sub(e.created) }

func (e *Election) termLength() time.Duration { return e.Renewed.Sub(e.Acquired) }

// Flaps reports whether the lock keeps changing hands. A group's record does so with every write.
func (e *Election) Flaps() bool {
	switch {
	case e.Pulse == survey.Shared:
		return false
	case e.Changes > 1:
		return true
	case e.Pulse != survey.Renewing && e.Changes == 0, e.Transitions < manyTerms:
		return false
	default:
		return e.Lifetime() > 0 && e.Lifetime()/time.Duration(e.Transitions) < shortTerm && e.termLength() < shortTerm
	}
}

// An old lock that has only now begun to flap shows it only to a watcher. So a term
// that is younger than youngTerm, and far from the first, is watched for flapWatch.
const (
	youngTerm = 30 * time.Second
	flapWatch = 30 * time.Second
)

func (e *Election) unsettled(watched, handover time.Duration) bool {
	if e.State == driver.Released {
		return watched < handover
	}
	suspect := e.Changes > 0 || e.Transitions >= manyTerms && e.termLength() < youngTerm
	return e.Pulse == survey.Renewing && suspect && watched < flapWatch && !e.Flaps()
}

// record is an election while it is followed.
type record struct {
	Election
	scope    *scope
	selected bool
	// known is a time at which it existed, or later.
	known time.Time
}

func (r *record) isSelected() bool { return r != nil && r.selected }

func (r *record) take(seen *driver.Observation, asked time.Time) {
	first, holder, transitions := r.known.IsZero(), r.Holder, r.Transitions
	r.known = time.Now()
	if !r.Take(seen, asked) || first {
		return
	}
	// The count has the terms that came and went between two lists, but not every library keeps it.
	began := max(r.Transitions-transitions, 0)
	if r.State == driver.Held && r.Holder != holder {
		began = max(began, 1)
	}
	r.Changes += began
}

// tableOf returns the group in which r is a seat, or nil.
func (t *taker) tableOf(r *record) *record {
	spec := r.Spec
	stem := strings.TrimRight(spec.Name, "0123456789")
	name, isSeat := strings.CutSuffix(stem+"0", group.SeatName("", 0))
	if spec.Name = name; !isSeat {
		return nil
	}
	if table := t.records[spec]; table != nil && table.Pulse == survey.Shared {
		return table
	}
	return nil
}

func (t *taker) elections() []*Election {
	var found []*Election
	for _, r := range t.records {
		if r.Spread = r.Snapshot.Spread(); r.Spread != nil && r.Spread.Table != nil {
			t.addSeats(r)
		}
		if other := t.records[survey.Namesake(r.Spec)]; other != nil {
			r.Namesake = &other.Election
		} else {
			r.NamesakeUnknown = !t.listed(survey.Namesake(r.Spec))
		}
		if r.selected && t.tableOf(r) == nil {
			found = append(found, &r.Election)
		}
	}
	slices.SortFunc(found, func(a, b *Election) int {
		return cmp.Or(cmp.Compare(a.Spec.Namespace, b.Spec.Namespace), cmp.Compare(a.Spec.Name, b.Spec.Name), cmp.Compare(a.Spec.Kind, b.Spec.Kind))
	})
	return found
}

func (t *taker) addSeats(table *record) {
	for _, seat := range table.Spread.Seats {
		spec := table.Spec
		spec.Name = group.SeatName(spec.Name, seat.Number)
		table.Spread.AddPulse(&cmp.Or(t.records[spec], new(record)).Snapshot)
	}
}

func (t *taker) listed(lock lockspec.Lock) bool {
	return slices.ContainsFunc(t.scopes, func(s *scope) bool {
		return s.lockKind() == lock.Kind && (s.namespace == "" || s.namespace == lock.Namespace)
	})
}
