package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// pending is an unanswered request, other than a watch.
type pending struct {
	id, conn, seq uint64
	op            Op
	overlap       bool
	member        int
	sent          time.Duration
	// wantedUntil is when to cancel it without counting that as a failure.
	wantedUntil time.Duration
	basis       *driver.Observation
	// changes is the member's count at the time of the send.
	changes uint64
}

// ErrNoAnswer is the failure of a request that the machine gave up on.
var ErrNoAnswer = errors.New("no answer")

func (m *Machine) emit(mb *member, r Request) uint64 {
	r.ID, r.Member = m.nextSerial(), mb.index
	r.Fresh = r.Conn != mb.link.conn && r.Op != Probe
	m.out.Requests = append(m.out.Requests, r)
	if r.Op != Watch {
		m.pending = append(m.pending, pending{
			id: r.ID, conn: r.Conn, seq: r.Write.Seq, op: r.Op, overlap: r.Write.Overlap,
			member: mb.index, sent: m.now.Mono, wantedUntil: Never, basis: r.Basis, changes: mb.changes,
		})
	}
	return r.ID
}

func (m *Machine) awaits(mb *member, op Op) bool {
	for i := range m.pending {
		if m.pending[i].member == mb.index && m.pending[i].op == op {
			return true
		}
	}
	return false
}

// backlogged reports whether a request has gone unanswered for age.
func (m *Machine) backlogged(mb *member, age time.Duration) bool {
	for i := range m.pending {
		if m.pending[i].member == mb.index {
			return m.pending[i].sent+age <= m.now.Mono
		}
	}
	return false
}

// expireRequests gives up on requests after a window, when even success would
// extend nothing.
func (m *Machine) expireRequests() {
	for len(m.pending) > 0 && m.pending[0].sent+m.window <= m.now.Mono {
		p := m.pending[0]
		m.pending = slices.Delete(m.pending, 0, 1)
		m.out.Cancel = append(m.out.Cancel, p.id)
		m.ended(&p, &Event{Err: fmt.Errorf("%w within %s", ErrNoAnswer, m.window)})
	}
}

// withdraw cancels the writes that could only get in the way of others.
func (m *Machine) withdraw() {
	m.pending = slices.DeleteFunc(m.pending, func(p pending) bool {
		if p.op == Acquire && m.beaten(&p) {
			m.lostRace(m.now.Mono - p.sent - m.members[p.member].link.fastest)
		} else if !m.due(p.wantedUntil) {
			return false
		}
		m.out.Cancel = append(m.out.Cancel, p.id)
		return true
	})
}

func (m *Machine) replied(event *Event) {
	i := 0
	for i < len(m.pending) && m.pending[i].id != event.Request {
		i++
	}
	if i == len(m.pending) {
		if mb := m.watcher(event.Request); mb != nil {
			m.watchEnded(mb, event.Err)
		}
		return
	}
	p := m.pending[i]
	m.pending = slices.Delete(m.pending, i, i+1)
	m.ended(&p, event)
}

func (m *Machine) ended(p *pending, event *Event) {
	mb := &m.members[p.member]
	switch {
	case p.op == Probe:
		m.probed(mb, p.basis.Holder, event.Proof)
	case p.op == LookBack:
		m.lookedBack(mb, p.basis, event.Past, event.Err)
	case event.Err == nil:
		m.succeeded(mb, p, event.Seen)
	case errors.Is(event.Err, driver.ErrConflict):
		m.conflicted(mb, p)
	default:
		m.failed(mb, p, event.Err)
	}
}

func (m *Machine) succeeded(mb *member, p *pending, seen *driver.Observation) {
	// All isn't well if the store had to do without something.
	mb.fault.told = mb.fault.told && seen.Warning == nil
	mb.fault.allowed |= 1 << p.op
	m.answered(mb, p)
	if p.overlap {
		mb.overlap.proven = true
	}
	// A store that vouches for its holder renews without storing the Seq.
	if p.op == Renew && m.claim != nil {
		m.confirm(mb, p.seq)
	}
	believed, changed := m.observe(mb, seen, p.changes == mb.changes)
	if changed {
		mb.watch.owedSince = min(mb.watch.owedSince, m.now.Mono)
	}
	if !believed && seen.Revision == 0 {
		// Whether the record vanished before or after the newest sight is unknown.
		m.doubt(mb, 0)
	}
}

func (m *Machine) conflicted(mb *member, p *pending) {
	m.answered(mb, p)
	var grace time.Duration
	if p.op == Acquire {
		if !mb.own {
			m.lostRace(m.now.Mono - p.sent - mb.link.fastest)
		}
		// The watch is about to name the winner; all losers reading would double the burst.
		if mb.watch.live() && m.exit == Running {
			grace = m.cfg.RetryPeriod / 2
		}
	}
	if h := &mb.hold; p.op == Renew {
		h.conflicted = h.conflicted || p.overlap || p.sent >= h.lastSent
		h.forget(p.seq)
	}
	if p.changes == mb.changes || p.overlap && mb.own {
		m.doubt(mb, grace)
	}
}

func (m *Machine) failed(mb *member, p *pending, err error) {
	denied, isDenied := errors.AsType[*driver.DeniedError](err)
	throttled, isThrottled := errors.AsType[*driver.ThrottledError](err)
	switch {
	case isDenied && denied.Optional && p.op != Get:
		m.heard(mb, p)
		m.overlapDenied(mb, p.op, err)
		return
	case isDenied:
		m.heard(mb, p)
	case isThrottled:
		m.heard(mb, p)
		mb.hold.forget(p.seq)
		mb.pauseUntil = max(mb.pauseUntil, m.now.Mono+min(throttled.RetryAfter, m.cfg.LeaseDuration))
	case p.op == Acquire && p.changes == mb.changes:
		mb.unsure = true
	}
	if p.op == Acquire && m.claim != nil && p.sent >= m.claim.opened {
		mb.hold.failures++
		mb.hold.refused = mb.hold.refused || isDenied
	}
	// A straggler says nothing about a store that has answered later requests.
	if p.sent < mb.link.newestAnswered {
		return
	}
	if p.op == Get && mb.seenAt <= p.sent {
		mb.stale = true
	}
	m.noteFault(mb, p.op, err, denied)
}

func (m *Machine) overlapDenied(mb *member, op Op, err error) {
	if m.basicOnly(mb) {
		return
	}
	// The refused write is made again at once, in the basic way.
	mb.hold.lastExact.basis, mb.lastRelease.basis = nil, nil
	if o := &mb.overlap; o.proven || mb.fault.err != nil && !o.told && !o.excused {
		*o = overlap{deniedUntil: m.now.Mono + m.startUpTime(), told: o.told, excused: true}
		return
	}
	if !mb.overlap.told {
		m.notifyAbout(mb, Notice{Kind: Degraded, Op: op, Err: err})
	}
	mb.overlap = overlap{deniedUntil: m.now.Mono + askAgainAfter, told: true}
}

// leastGap keeps a store that answers quickly, but never as hoped, from drawing
// us into a spin.
func (m *Machine) leastGap() time.Duration {
	return max(min(m.cfg.RetryPeriod/16, 100*time.Millisecond), 1)
}

// retryGap is the pause before a request other than a renewal is sent again. It
// is short for the one candidate that others are waiting for, until an outage has
// gone on for so long that a moment more doesn't matter, or its requests pile up:
// a store that was too slow for a term must get the chance to recover.
func (m *Machine) retryGap(mb *member) time.Duration {
	period := m.patientPeriod(mb)
	awaited := mb.own && m.now.Mono < mb.seenAt+4*m.cfg.LeaseDuration || m.claim != nil && m.members[0].hold.held
	switch {
	case m.exit != Running:
		return min(period, releaseTime/2) / 3
	case awaited && !m.backlogged(mb, period/3):
		return period / 3
	default:
		// Asking faster than the store has been answering only lengthens its queue.
		gap := max(period, min(mb.link.latest, m.window/2))
		return gap - m.jitter(gap/4)
	}
}
