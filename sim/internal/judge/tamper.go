package judge

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// tampering is a deletion, restore, blanking or garbling. A deletion binds every
// candidate; the others bind only those who were shown a state that gives them away.
type tampering struct {
	at     time.Duration
	action spec.Action
	// takes counts the claims that took the lock before the next tampering, and
	// shortestWait is the least that any of them is bound to wait on a missing record.
	takes        int
	shortestWait time.Duration
}

func (l *Lock) noteTaker(c *Candidate) {
	if n := len(l.tamperings); n > 0 {
		t := &l.tamperings[n-1]
		if t.takes, t.shortestWait = t.takes+1, min(t.shortestWait, c.Release.LongestLease()); !c.Native() {
			t.shortestWait = 0
		}
	}
}

// Epoch counts the times that a lock has been tampered with.
type Epoch int

// Epoch is that of the lock's present state.
func (l *Lock) Epoch() Epoch { return Epoch(len(l.tamperings)) }

// Tampered starts a new epoch. Call it before the state changes.
func (l *Lock) Tampered(now time.Duration, action spec.Action) {
	l.tamperings = append(l.tamperings, tampering{at: now, action: action, shortestWait: Never})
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
	// lookedBack is the epoch in which the store last told of its past, and pastWait
	// the longest lease in that.
	lookedBack Epoch
	pastWait   time.Duration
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
		s.witnessed, s.knownWait = epoch, c.Release.LongestLease()
		if last != nil {
			s.knownWait = max(s.knownWait, last.Duration, last.MaxDuration)
		}
	}
	s.last, s.epoch = seen, epoch
}

// LookedBack notes what the store said of the time before the claim.
func (c *Claim) LookedBack(member int, epoch Epoch, past driver.Past) {
	s := &c.By.sights[member]
	s.token, s.lookedBack, s.pastWait = max(s.token, past.Token), epoch, past.Duration
	c.knownToken = max(c.knownToken, past.Token)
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
	lease := victim.By.Release.LongestLease()
	if s.witnessed == l.Epoch() && s.knownWait >= lease {
		return false
	}
	takes, wait := 0, Never
	for _, t := range slices.Backward(l.tamperings) {
		if t.at < take.first {
			break
		} else if t.action != spec.Delete {
			return true
		}
		takes, wait = takes+t.takes, min(wait, t.shortestWait)
	}
	if takes == 1 && s.lookedBack == l.Epoch() {
		wait = max(wait, s.pastWait)
	}
	return wait < lease
}

// Resumes notes that the claim's term is about to pass writes that waited since its
// candidate's last. A restore can hide the terms in between.
func (r *Report) Resumes(now time.Duration, claim *Claim) {
	for _, l := range claim.By.Locks {
		restored := slices.ContainsFunc(l.tamperings, func(t tampering) bool { return t.action == spec.Restore })
		if last := l.newest; last != nil && last.By != claim.By && !restored {
			r.Violate(OneLeader, now, claim.By.Pod+" passed writes from before a term of "+last.By.Pod)
		}
	}
}
