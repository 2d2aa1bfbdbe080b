package machine

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// pace is what confirmations have shown of how a store is slow (rule 3). Plain
// latency is outlasted by overlapping writes, a queue by sending fewer, and an
// admission webhook by having a fresh write start as soon as the last is stored.
type pace struct {
	// recent holds the latest latencies, newest first, and notedAt is when that one ended.
	recent  [3]time.Duration
	notedAt time.Duration
	// disorder counts down from the last write that overtook another.
	disorder int
	// exclusive is set if the newest confirmed write may have kept later ones out. The API
	// server runs admission between reading an object and storing it, and a patch that is
	// beaten starts over. Should it win the next round, it is too old to carry the term.
	exclusive bool
	// overlapped is set if that write was an overlapping one.
	overlapped bool
}

// disorderMemory is long enough that scattered latency seldom passes for a queue.
const disorderMemory = 32

// notePace takes in the confirmation of a write that was sent at sent.
func (m *Machine) notePace(p *pace, sent time.Duration, overtook bool) {
	latency, slack := m.now.Mono-sent, m.cfg.RetryPeriod/8
	// A prompt answer after a lost request says nothing of how the store is when slow.
	if p.disorder = max(p.disorder-1, 0); overtook && latency > slack {
		p.disorder = disorderMemory
	}
	alone := sent+slack >= p.notedAt
	fallingBehind := p.disorder > 0 && latency > p.recent[0]+slack
	p.exclusive = latency >= min(m.window/4, 3*m.cfg.RetryPeriod) && (alone || fallingBehind)
	p.recent, p.notedAt = [3]time.Duration{latency, p.recent[0], p.recent[1]}, m.now.Mono
}

// nextRenewal says when to renew, and whether that is to catch up with an exact
// write: those since the last confirmed one may all be doomed.
func (m *Machine) nextRenewal(mb *member) (at time.Duration, catchUp bool) {
	h, period := &mb.hold, m.cfg.RetryPeriod
	at = h.lastSent + period
	shutOut := false
	if h.confirmed < h.lastSent {
		at = h.lastSent + m.patientPeriod(mb)
		if m.term.valid {
			left := m.deadlineOf(mb) - h.lastSent
			at = h.lastSent + max(min(left/4, m.patientPeriod(mb)), period/4, 1)
		}
		if m.overlapInDoubt(mb) && !mb.stale && h.lastExact.outdated(mb) {
			if soon := max(h.confirmed+period, h.lastExact.sent+m.leastGap()); soon < at {
				at, catchUp = soon, true
			}
		}
		if shutOut = h.exclusive && h.lastSent < h.notedAt; shutOut {
			at = min(at, h.confirmed+period)
		}
	}
	pause := mb.pauseUntil
	if m.term.valid {
		if pause = min(pause, m.deadlineOf(mb)-period); !shutOut {
			pause = max(pause, m.easeOff(mb))
		}
	}
	return max(at, pause), catchUp
}

// overlapInDoubt reports whether the term can't be left to overlapping writes. That
// they are merely untried matters only if their denial would come too late.
func (m *Machine) overlapInDoubt(mb *member) bool {
	h, o := &mb.hold, &mb.overlap
	return h.conflicted || !o.proven && (h.exclusive || o.told || m.basicOnly(mb))
}

// overlapStarved reports whether to add an exact write, because the record stands still
// while only overlapping ones are out. Priority and fairness may be queueing just those.
func (m *Machine) overlapStarved(mb *member) bool {
	h := &mb.hold
	if h.confirmed >= h.lastSent || mb.stale || !h.lastExact.outdated(mb) || m.now.Mono < mb.pauseUntil || !m.needsOverlap(mb) {
		return false
	}
	oldest := slices.IndexFunc(h.writes, func(w sentWrite) bool { return w.overlap })
	if oldest < 0 {
		return false
	}
	period := m.cfg.RetryPeriod
	// The late exact write that set off the overlapping says little of how long that takes.
	usual := max(h.recent[1], min(h.recent[0], period*3/2))
	if h.overlapped {
		usual = slices.Max(h.recent[:]) * 3 / 2
	}
	overdue := h.writes[oldest].sent + 2*max(period, usual)
	return m.due(max(overdue, mb.unchangedSince+period))
}

// patientPeriod is RetryPeriod, grown towards the default while a store is silent.
func (m *Machine) patientPeriod(mb *member) time.Duration {
	silence := mb.link.lastAsked - min(mb.link.silentSince, mb.link.lastAsked)
	return max(m.cfg.RetryPeriod, min(silence/4, timing.Default.RetryPeriod))
}

// easeOff spaces renewals out while they are slow and confirmed in order, for as long
// as the next can still answer with a period to spare. That is how a queue looks, and
// leaders that kept their pace would lengthen it until all of them lapsed.
func (m *Machine) easeOff(mb *member) time.Duration {
	h, period := &mb.hold, m.cfg.RetryPeriod
	lastIsDoomed := h.confirmed < h.lastSent && h.lastExact.sent == h.lastSent && h.lastExact.outdated(mb)
	if h.disorder > 0 || lastIsDoomed {
		return 0
	}
	least, most := slices.Min(h.recent[:]), slices.Max(h.recent[:])
	// Each second of pause is one by which latency may no longer rise.
	longest, deadline := m.window*2/9, m.deadlineOf(mb)
	if changing := most-least > period/2 && (h.recent[0]-h.recent[1]).Abs() > period/8; changing {
		// There is a queue to drain, so the writes in it must be counted on. After a
		// still longer pause, standbys would check their watches by reading.
		longest, deadline = m.window*3/10, h.lastSent+m.window
	}
	return min(h.lastSent+min(2*h.recent[0], 2*h.recent[1], longest), deadline-most-period)
}
