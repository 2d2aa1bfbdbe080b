package machine

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine/link"
	"github.com/leasehold/leasehold/internal/machine/pace"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

func (m *Machine) emit(s *store, r Request, query safety.Query) uint64 {
	r.ID, r.Store = m.t.NextID(), s.index
	r.Fresh = r.Conn != s.link.Conn() && r.Op != Probe
	m.out.Requests = append(m.out.Requests, r)
	if r.Op != Watch {
		m.pending = append(m.pending, pending{
			id: r.ID, conn: r.Conn, seq: r.Write.Seq, op: r.Op, overlap: r.Write.Overlap,
			store: s.index, sent: m.t.Now, lateAt: m.t.Now + m.t.Window, wantedUntil: Never, basis: r.Basis, query: query,
		})
	}
	return r.ID
}

func (m *Machine) hurried(s *store) bool {
	return m.candidate.Leading() || m.exit != Running || s.Own()
}

func (m *Machine) route(s *store) [2]uint64 {
	var left time.Duration
	if m.candidate.Leading() {
		left = s.Deadline() - m.t.Now
	}
	return s.link.Route(link.Need{
		Hurried: m.hurried(s), Hopeless: !m.candidate.Leading() && m.exit == Running && s.fault.err != nil,
		Left: left, Busy: m.pending.uses(s.link.Conn()), Spread: m.contention.spread(&m.t),
	})
}

func (m *Machine) sendRead(s *store) {
	s.follow.Reading(m.retryGap(s))
	for _, conn := range m.route(s) {
		if conn != 0 {
			m.emit(s, Request{Op: Get, Conn: conn}, s.Ask(m.t.Now))
		}
	}
}

// sendWrite sends a write of its own on each connection that the link chooses.
func (m *Machine) sendWrite(s *store, op Op, overlap bool) {
	m.forgetOldWrites(s)
	s.pace.Sending()
	lease := m.nextLease(s)
	for _, conn := range m.route(s) {
		var w safety.Write
		var allowed bool
		switch {
		case conn == 0:
		case op == Acquire:
			w, allowed = s.Acquire(m.t.Now, lease)
		case op == Renew:
			w, allowed = s.Renew(m.t.Now, lease, overlap)
		default:
			w, allowed = s.Release(m.t.Now, overlap)
		}
		if allowed {
			w.Time, w.Basic = s.stamps.next(m.t.Now, m.wall), s.overlap.Denied(&m.t)
			if op != Release {
				w.Card = m.card
			}
			m.emit(s, Request{Op: op, Conn: conn, Basis: w.Basis, Write: w.Write}, w.Query)
		}
	}
	s.pace.FollowLease()
}

func (m *Machine) needsOverlap(s *store) bool {
	return m.mayOverlap(s) && (s.follow.Stale || m.pending.awaits(s, Renew) || m.pending.awaits(s, Release))
}

// dueAgain reports whether to repeat a write that needs an exact version: at once
// on a new record, soon on a mere new version, and otherwise after a pause. If so,
// it notes the attempt.
func (m *Machine) dueAgain(s *store, last *pace.Attempt) bool {
	at, now := last.RetryAt, m.t.Now
	if last.Basis == nil || !last.Basis.Equal(&s.Seen().Record) {
		at = now
	} else if last.Outdated(s.Seen()) {
		at = min(at, last.Sent+m.t.LeastGap())
	}
	pause := s.pauseUntil
	if m.exit != Running {
		// There is no time to wait for long, and a release that is never sent costs a whole lease.
		pause = min(pause, last.Sent+releaseTime/3)
	}
	if !m.t.Due(max(at, pause)) {
		return false
	}
	*last = pace.Attempt{Sent: now, RetryAt: now + m.retryGap(s), Basis: s.Seen()}
	m.t.WakeAt(last.RetryAt)
	return true
}

// retryGap is the pause before a request other than a renewal is sent again. It
// is short for the one candidate that others are waiting for, until an outage has
// gone on for so long that a moment more doesn't matter, or its requests pile up:
// a store that was too slow for a term must get the chance to recover.
func (m *Machine) retryGap(s *store) time.Duration {
	period := s.link.Period()
	awaited := s.Own() && m.t.Now < s.follow.SeenAt()+4*m.t.LeaseDuration || m.stores[0].Held()
	switch {
	case m.exit != Running:
		return min(period, releaseTime/2) / 3
	case m.defends() && (s.link.Latest < period || m.pending.oldest(s) == Never),
		awaited && m.pending.oldest(s) > m.t.Now-period/3:
		return period / 3
	default:
		// Asking faster than the store has been answering only lengthens its queue.
		gap := max(period, min(s.link.Latest, m.t.Window/2))
		// Where the lease can stretch, an answer is worth waiting longer for.
		if oldest := m.pending.oldest(s); m.t.MaxLeaseDuration != 0 && oldest != Never && (!s.Own() || s.link.Latest >= period) {
			gap = max(gap, min(2*(m.t.Now-oldest), m.timeout/4))
		}
		return gap - m.t.Jitter(gap/4)
	}
}

// stamps follow the wall clock, in Unix microseconds, but never step back or repeat.
type stamps struct {
	clock, last int64
	at          time.Duration
}

func (s *stamps) next(now time.Duration, wall time.Time) time.Time {
	if *s == (stamps{}) {
		s.last, s.at = wall.UnixMicro()-1, now
	}
	s.clock, s.at = max(wall.UnixMicro(), s.clock+(now-s.at).Microseconds()), now
	s.last = max(s.clock, s.last+1)
	return time.UnixMicro(s.last)
}
