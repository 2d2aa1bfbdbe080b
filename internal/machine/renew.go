package machine

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine/pace"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

func (m *Machine) nextRenewal(s *store) (at time.Duration, catchUp bool) {
	return s.pace.Next(pace.Situation{Leading: m.candidate.Leading(), Stale: s.follow.Stale, Period: s.link.Period(), PauseUntil: s.pauseUntil})
}

// renew applies rule 3.
func (m *Machine) renew(s *store) {
	at, catchUp := m.nextRenewal(s)
	overdue := s.pace.Overdue()
	if overdue && !s.follow.Stale && m.t.Now >= s.pauseUntil && m.needsOverlap(s) && m.t.Due(s.pace.StarvedAt()) {
		catchUp = true
	} else if !s.pace.Urgent && !m.t.Due(at) {
		return
	}
	if overdue && s.Stretches() {
		m.stretch.Need(m.t.Now, 2*s.Duration())
		m.followWish()
	}
	overlap := !catchUp && m.needsOverlap(s)
	if !overlap {
		s.pace.SendingExact()
	}
	m.sendWrite(s, Renew, overlap)
	// If the overdue write was applied, this one fails, and only a read tells the
	// version to go on from.
	if overdue && !catchUp && !m.mayOverlap(s) && m.t.Now >= s.follow.LastRead()+m.t.RetryPeriod {
		m.sendRead(s)
	}
	at, _ = m.nextRenewal(s)
	m.t.WakeAt(at)
}

// confirmed gives up the writes that can't move the deadline beyond the confirmed one,
// and limits those that it may have sent back to the start of admission.
func (m *Machine) confirmed(s *store, c safety.Confirmation) {
	if c.Seq == 0 {
		return
	}
	m.stretch.Answered(m.t.Now, m.t.Now-c.At)
	patience := s.pace.Confirmed(c)
	for i := range m.pending {
		switch p := &m.pending[i]; {
		case p.store != s.index || p.op != Renew || p.seq == c.Seq:
		case p.sent <= c.At:
			p.wantedUntil = m.t.Now
		case p.overlap && patience != 0:
			p.wantedUntil = p.sent + patience
		}
	}
}

// holdsUpWork applies rule 7: a term that would lapse before its first renewal
// answers only starts work in order to stop it.
func (m *Machine) holdsUpWork(s *store) bool {
	if !s.Held() {
		return true
	}
	m.t.Due(s.TrustedAt())
	return max(m.nextUsefulSend(s)+s.pace.Latency(), m.t.Now) >= s.Deadline()
}

// nextUsefulSend is the send time, past or to come, of the first renewal that can
// move the deadline.
func (m *Machine) nextUsefulSend(s *store) time.Duration {
	if i := m.pending.index(func(p *pending) bool {
		return p.store == s.index && p.op == Renew && p.sent > s.Confirmed() && p.sent >= m.claimOpened &&
			(p.overlap && s.overlap.Likely() || p.basis.Revision == s.Seen().Revision)
	}); i >= 0 {
		return m.pending[i].sent
	}
	at, _ := m.nextRenewal(s)
	return at
}
