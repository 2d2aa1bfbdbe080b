package judge

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// tampering is a deletion, restore, blanking or garbling. The promise then binds
// only its witnesses: those who were shown a state that gives it away.
type tampering struct {
	at     time.Duration
	action spec.Action
}

// Epoch counts the times that a lock has been tampered with.
type Epoch int

// Epoch is that of the lock's present state.
func (l *Lock) Epoch() Epoch { return Epoch(len(l.tamperings)) }

// Tampered starts a new epoch. Call it before the state changes.
func (l *Lock) Tampered(now time.Duration, action spec.Action) {
	l.tamperings = append(l.tamperings, tampering{now, action})
	l.holder, l.freedBy, l.changedAt = nil, nil, now
}

// forgotSince reports whether the lock may have lost a token.
func (l *Lock) forgotSince(t time.Duration) bool {
	for _, tampering := range slices.Backward(l.tamperings) {
		if tampering.at < t {
			break
		}
		if tampering.action != spec.Blank {
			return true
		}
	}
	return false
}

// sight is what a candidate has been shown of one lock.
type sight struct {
	last   *driver.Observation
	lastAt time.Duration
	epoch  Epoch
	token  uint64
	// witnessed is the newest epoch that it knows to follow a tampering, and
	// knownWait the longest lease that it then had reason to wait for.
	witnessed Epoch
	knownWait time.Duration
}

// Saw notes a state of one of the candidate's locks that reached it, and when it
// had asked for that.
func (c *Candidate) Saw(now, asked time.Duration, member int, epoch Epoch, seen *driver.Observation) {
	s := &c.sights[member]
	s.token = max(s.token, seen.Token)
	last := s.last
	// An older state in the answer to an older question looks like late news.
	if epoch < s.epoch || last != nil && seen.Revision < last.Revision && (epoch == s.epoch || asked < s.lastAt) {
		return
	}
	if last == nil || seen.Revision != last.Revision {
		s.lastAt = now
	}
	if epoch > s.epoch && givesAway(last, seen) {
		s.witnessed, s.knownWait = epoch, c.Release.LeaseDuration
		if last != nil {
			s.knownWait = max(s.knownWait, last.Duration)
		}
	}
	s.last, s.epoch = seen, epoch
}

// givesAway reports whether no election could have led from one state to the next.
func givesAway(last, next *driver.Observation) bool {
	switch {
	case next.State == driver.Blanked || next.State == driver.Garbled:
		// A restore can bring back the very state that it was already waiting out.
		return last == nil || !next.Equal(&last.Record)
	case last == nil || last.State == driver.Absent:
		return false
	}
	return next.State == driver.Absent || next.Origin != last.Origin || next.Token < last.Token
}

// unaware reports whether the lock was tampered with after the victim took it,
// without the intruder having the means to know how long to keep out.
func unaware(l *Lock, victim, intruder *Claim) bool {
	take := victim.take(l)
	if take == nil || len(l.tamperings) == 0 || l.tamperings[len(l.tamperings)-1].at < take.first {
		return false
	}
	s := &intruder.By.sights[slices.Index(intruder.By.Locks, l)]
	return s.witnessed < l.Epoch() || s.knownWait < victim.By.Release.LeaseDuration
}
