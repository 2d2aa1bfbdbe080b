package machine

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// sentWrite is a write of the current claim that may yet be confirmed.
type sentWrite struct {
	seq     uint64
	sent    time.Duration
	overlap bool
}

// overlap is what is known about a store's writes that need no exact version.
type overlap struct {
	proven bool
	// deniedUntil is when to try again, in case the permission has been granted.
	deniedUntil time.Duration
	told        bool
	// excused is set once a denial has been put down to a restart.
	excused bool
}

// likely is false while a denied permission is being tried again.
func (o *overlap) likely() bool { return o.proven || !o.told }

// askAgainAfter is how long a denied optional permission is left alone.
const askAgainAfter = 5 * time.Minute

// startUpTime is the pause after a denial that may mean nothing: an API server that is
// starting denies everything until it has loaded the Roles.
func (m *Machine) startUpTime() time.Duration { return max(2*m.cfg.RetryPeriod, 2*time.Second) }

func (m *Machine) basicOnly(mb *member) bool { return m.now.Mono < mb.overlap.deniedUntil }

func (m *Machine) needsOverlap(mb *member) bool {
	return !m.basicOnly(mb) && (mb.stale || m.awaits(mb, Renew) || m.awaits(mb, Release))
}

// confirm applies rule 1 to the sight of one write.
func (m *Machine) confirm(mb *member, seq uint64) {
	h := &mb.hold
	for _, w := range h.writes {
		if w.seq == seq {
			// Count from the send. A standby may have seen this write, and begun its
			// wait, long before the news reached us.
			h.confirmed = w.sent
			h.overlapped = w.overlap
			mb.overlap.proven = mb.overlap.proven || w.overlap
			m.notePace(&h.pace, w.sent, h.writes[0].sent < w.sent)
			m.retireRivals(mb, w)
			return
		}
	}
}

// forget drops a write that was refused, so that the next isn't taken to overtake it.
func (h *hold) forget(seq uint64) {
	h.writes = slices.DeleteFunc(h.writes, func(w sentWrite) bool { return w.seq == seq })
}

// forgetUpTo drops the writes that were sent no later than t.
func (h *hold) forgetUpTo(t time.Duration) {
	h.writes = slices.DeleteFunc(h.writes, func(w sentWrite) bool { return w.sent <= t })
}

// retireRivals gives up the writes that can't move the deadline beyond the confirmed
// one, and limits those that it may have sent back to the start of admission.
func (m *Machine) retireRivals(mb *member, confirmed sentWrite) {
	h := &mb.hold
	h.forgetUpTo(confirmed.sent)
	for i := range m.pending {
		switch p := &m.pending[i]; {
		case p.member != mb.index || p.op != Renew || p.seq == confirmed.seq:
		case p.sent <= confirmed.sent:
			p.wantedUntil = m.now.Mono
		case p.overlap && h.exclusive:
			// That is slower than any write lately, yet too soon for a second round to end.
			p.wantedUntil = p.sent + slices.Max(h.recent[:])*5/4
		}
	}
}

func (m *Machine) deadlineOf(mb *member) time.Duration { return mb.hold.confirmed + m.window }

// renew applies rule 3.
func (m *Machine) renew(mb *member) {
	h := &mb.hold
	at, catchUp := m.nextRenewal(mb)
	if m.overlapStarved(mb) {
		catchUp = true
	} else if !h.urgent && !m.due(at) {
		return
	}
	overdue := h.confirmed < h.lastSent
	overlapping := !catchUp && m.needsOverlap(mb)
	if !overlapping {
		h.lastExact, h.conflicted = attempt{sent: m.now.Mono, basis: mb.seen}, false
	}
	m.sendWrite(mb, Renew, &m.claim.Claim, overlapping)
	// If the overdue write was applied, this one fails, and only a read tells the
	// version to go on from.
	if overdue && !catchUp && m.basicOnly(mb) && m.now.Mono >= mb.lastRead+m.cfg.RetryPeriod {
		m.sendRead(mb)
	}
	at, _ = m.nextRenewal(mb)
	m.wakeAt(at)
}

// readyToWork applies rule 7: a term that would lapse before its first renewal
// answers only starts work in order to stop it.
func (m *Machine) readyToWork() bool {
	for i := range m.members {
		mb := &m.members[i]
		if !mb.hold.held || !m.due(mb.trustedAt()) {
			return false
		}
		if max(m.nextUsefulSend(mb)+mb.hold.recent[0], m.now.Mono) >= m.deadlineOf(mb) {
			return false
		}
	}
	return true
}

// nextUsefulSend is the send time, past or to come, of the first renewal that can
// move the deadline.
func (m *Machine) nextUsefulSend(mb *member) time.Duration {
	for i := range m.pending {
		p := &m.pending[i]
		if p.member == mb.index && p.op == Renew && p.sent > mb.hold.confirmed && p.sent >= m.claim.opened &&
			(p.overlap && mb.overlap.likely() || p.basis.Revision == mb.seen.Revision) {
			return p.sent
		}
	}
	at, _ := m.nextRenewal(mb)
	return at
}

// sendWrite sends one write on each connection that is in use. No two are alike,
// so the sight of one says which it was.
func (m *Machine) sendWrite(mb *member, op Op, claim *driver.Claim, overlapping bool) {
	h := &mb.hold
	h.forgetUpTo(m.now.Mono - m.window)
	m.forgetSurplus(h)
	h.lastSent, h.urgent = m.now.Mono, false
	for _, conn := range m.route(mb) {
		if conn == 0 {
			continue
		}
		write := driver.Write{
			Claim: *claim, Seq: m.nextSerial(), Time: mb.stamps.next(m.now, claim.Frequent()),
			Overlap: overlapping, Basic: m.basicOnly(mb),
		}
		// Should we die, the next candidate must wait as long as we would have.
		if m.now.Mono < mb.distrustUntil {
			write.Duration = max(write.Duration, mb.distrustFor)
		}
		if op == Acquire && mb.seen.State == driver.Absent {
			mb.createSeq = write.Seq
		}
		if op != Release {
			h.writes = append(h.writes, sentWrite{seq: write.Seq, sent: m.now.Mono, overlap: overlapping})
		}
		m.emit(mb, Request{Op: op, Conn: conn, Basis: mb.seen, Write: write})
	}
}

// stamps chooses the renewal times that are stored. client-go's standbys compare
// them in whole seconds, and would not count a write that looks like the last.
type stamps struct {
	// clock follows the wall clock, in Unix microseconds, but never steps back.
	clock, last int64
	at          time.Duration
	started     bool
}

func (s *stamps) next(now Now, frequent bool) time.Time {
	const second = int64(time.Second / time.Microsecond)
	wall := now.Wall.UnixMicro()
	if !s.started {
		*s = stamps{clock: wall, last: wall, at: now.Mono, started: true}
		return time.UnixMicro(wall)
	}
	s.clock, s.at = max(wall, s.clock+(now.Mono-s.at).Microseconds()), now.Mono
	least := s.last + 1
	if !frequent {
		least = (s.last/second + 1) * second
	}
	s.last = max(s.clock, least)
	return time.UnixMicro(s.last)
}
