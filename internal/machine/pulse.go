package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/timing"
)

// Pulse is what is known of the life of a store's holder.
type Pulse struct {
	// RenewedAt is when it was last seen to renew, or timing.LongAgo.
	RenewedAt time.Duration
	// QuietAt is when its term is over unless it is seen to renew again.
	QuietAt time.Duration
	// CutOff is set while our own reads fail.
	CutOff bool
}

// notePulse follows an observation that is believed.
func (s *store) notePulse(now time.Duration, prev *driver.Observation, news *safety.News) {
	switch {
	// The end of a store's vouching is a change, and no renewal.
	case s.Seen().Alive, prev != nil && (news.NewHolder || news.Changed && !prev.Alive):
		s.renewedAt = now
	case news.NewHolder:
		s.renewedAt = timing.LongAgo
	}
}

// Pulse is that of the holder of the ith store, which must have answered.
func (m *Machine) Pulse(i int) Pulse {
	s := &m.stores[i]
	if s.Held() {
		return Pulse{RenewedAt: s.Confirmed(), QuietAt: Never}
	}
	p := Pulse{RenewedAt: s.renewedAt, QuietAt: timing.LongAgo, CutOff: s.follow.Troubled()}
	if s.Waitable() {
		// No window is more than nine tenths of its lease.
		p.QuietAt = max(s.renewedAt, s.HolderSince()) + s.FullWait()/10*9
	}
	return p
}
