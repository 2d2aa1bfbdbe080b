// Package survey reads locks without taking part in their election, and tells a
// holder that renews from one that doesn't.
package survey

import (
	"cmp"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// Pulse is what has been seen of a holder. Stored times play no part in it, as they
// come from another clock.
type Pulse string

const (
	// NoHolder is for a lock that nobody holds, or that can't be read.
	NoHolder Pulse = ""
	// Renewing is a holder that was seen to renew, or that the store has vouched for
	// longer than it would for a dead one.
	Renewing Pulse = "renewing"
	// ForLife is a Pod that holds the lock by owning it, and needn't renew.
	ForLife Pulse = "forLife"
	// Unseen is a holder that has yet to show whether it renews.
	Unseen Pulse = "unseen"
	// Stale is a holder that has been quiet for its whole duration.
	Stale Pulse = "stale"
)

// Live reports whether the holder must be taken for a leader.
func (p Pulse) Live() bool { return p == Renewing || p == ForLife }

// Sight is what is known of one store.
type Sight struct {
	Lock string
	driver.Observation
	// Err is set while the store can't be read.
	Err error

	changed time.Time
	renewed bool
}

func (s *Sight) update(next driver.Observation, err error, now time.Time) {
	if err != nil {
		*s = Sight{Lock: s.Lock, Err: err}
		return
	}
	if rewritten := !next.Equal(&s.Record); s.changed.IsZero() || rewritten || next.Alive != s.Alive {
		s.changed, s.renewed = now, rewritten && next.Holder == s.Holder
	}
	s.Observation, s.Err = next, nil
}

// StaleAt is when the holder will have been quiet for its whole duration.
func (s *Sight) StaleAt() time.Time {
	return s.changed.Add(cmp.Or(max(s.Duration, 0), timing.Default.LeaseDuration))
}

// onTrial reports whether the store vouches for a holder that may yet be dead.
func (s *Sight) onTrial() bool { return s.Alive && s.AliveLag > 0 && !s.renewed }

// trialEnd is when the store would have given up on a holder that was dead when first seen.
func (s *Sight) trialEnd() time.Time { return s.changed.Add(s.AliveLag) }

// Pulse judges the holder.
func (s *Sight) Pulse(now time.Time) Pulse {
	switch {
	case s.State != driver.Held:
		return NoHolder
	case s.Alive && s.AliveLag == 0 && !s.Native && strings.HasPrefix(s.Holder, "pod/"):
		return ForLife
	case s.onTrial():
		return Unseen
	case s.Alive:
		return Renewing
	case !now.Before(s.StaleAt()):
		return Stale
	case s.renewed:
		return Renewing
	default:
		return Unseen
	}
}
