// Package pace decides when a claim is renewed, and how (rule 3). Plain latency is
// outlasted by overlapping writes, a queue by sending fewer, and an admission webhook by
// having a fresh write start as soon as the last is stored.
package pace

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// Pace is what one claim's confirmations have shown of how a store is slow.
type Pace struct {
	t       *tick.Tick
	view    *safety.View
	overlap *Overlap

	// period and window are those of the lease in force.
	period, window time.Duration

	lastSent time.Duration
	// LastExact is the newest write that depended on the exact version.
	LastExact Attempt
	// conflicted is set if a renewal was refused, and no later one is likely to do better.
	conflicted bool
	// Urgent is set if the next renewal has news for others.
	Urgent bool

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

// Attempt remembers a write that is worth making again on a newer basis.
type Attempt struct {
	Sent, RetryAt time.Duration
	Basis         *driver.Observation
}

// Outdated reports whether the store has moved on from the attempt's basis to seen.
func (a *Attempt) Outdated(seen *driver.Observation) bool {
	return a.Basis == nil || a.Basis.Revision != seen.Revision
}

// Situation is what the pace depends on besides confirmations.
type Situation struct {
	Leading, Stale bool
	// Period is the time between unanswered requests, and PauseUntil comes from Retry-After.
	Period, PauseUntil time.Duration
}

// New returns the pace of a claim that has sent nothing.
func New(t *tick.Tick, view *safety.View, overlap *Overlap) Pace {
	return Pace{t: t, view: view, overlap: overlap, period: t.RetryPeriod, window: t.Timings.Window(),
		lastSent: timing.LongAgo, LastExact: Attempt{Sent: timing.LongAgo}}
}

// Sending notes a write.
func (p *Pace) Sending() { p.lastSent, p.Urgent = p.t.Now, false }

// FollowLease takes up a change of the lease in force.
func (p *Pace) FollowLease() {
	if p.t.MaxLeaseDuration != 0 {
		t := p.t.Stretched(p.view.Duration())
		p.period, p.window = t.RetryPeriod, t.Window()
	}
}

// Endangered reports whether most of the window has gone by without a confirmation.
func (p *Pace) Endangered() bool { return p.view.Deadline()-p.t.Now < (p.window-p.period)*2/3 }

// SendingExact notes that it is a renewal on the exact version.
func (p *Pace) SendingExact() {
	p.LastExact, p.conflicted = Attempt{Sent: p.t.Now, Basis: p.view.Seen()}, false
}

// Conflicted notes a renewal that was refused.
func (p *Pace) Conflicted(sent time.Duration, overlap bool) {
	p.conflicted = p.conflicted || overlap || sent >= p.lastSent
}

// Overdue reports whether the last write is unconfirmed.
func (p *Pace) Overdue() bool { return p.view.Confirmed() < p.lastSent }

// Latency is that of the newest confirmed write.
func (p *Pace) Latency() time.Duration { return p.recent[0] }

// disorderMemory is long enough that scattered latency seldom passes for a queue.
const disorderMemory = 32

// Confirmed learns from a confirmation. It returns how long the overlapping writes that
// may have been sent back to the start of admission are worth waiting for, or zero.
func (p *Pace) Confirmed(c safety.Confirmation) (patience time.Duration) {
	t := p.t
	p.FollowLease()
	// An outdated basis is as good as none, and would keep its object in memory.
	if p.LastExact.Outdated(p.view.Seen()) {
		p.LastExact.Basis = nil
	}
	p.overlapped, p.overlap.Proven = c.Overlap, p.overlap.Proven || c.Overlap
	latency, slack := t.Now-c.At, p.period/8
	// A prompt answer after a lost request says nothing of how the store is when slow.
	if p.disorder = max(p.disorder-1, 0); c.Overtook && latency > slack {
		p.disorder = disorderMemory
	}
	alone := c.At+slack >= p.notedAt
	fallingBehind := p.disorder > 0 && latency > p.recent[0]+slack
	p.exclusive = latency >= min(p.window/4, 3*p.period) && (alone || fallingBehind)
	p.recent, p.notedAt = [3]time.Duration{latency, p.recent[0], p.recent[1]}, t.Now
	if !p.exclusive {
		return 0
	}
	// That is slower than any write lately, yet too soon for a second round to end.
	return slices.Max(p.recent[:]) * 5 / 4
}

// Next says when to renew, and whether that is to catch up with an exact write: those
// since the last confirmed one may all be doomed.
func (p *Pace) Next(s Situation) (at time.Duration, catchUp bool) {
	period, confirmed := p.period, p.view.Confirmed()
	at = p.lastSent + period
	shutOut := false
	if s.Period = max(s.Period, period); p.Overdue() {
		if at = p.lastSent + s.Period; s.Leading {
			left := p.view.Deadline() - p.lastSent
			at = p.lastSent + max(min(left/4, s.Period), period/4)
		}
		if p.overlapInDoubt() && !s.Stale && p.LastExact.Outdated(p.view.Seen()) {
			if soon := max(confirmed+period, p.LastExact.Sent+p.t.LeastGap()); soon < at {
				at, catchUp = soon, true
			}
		}
		if shutOut = p.exclusive && p.lastSent < p.notedAt; shutOut {
			at = min(at, confirmed+period)
		}
	}
	pause := s.PauseUntil
	if s.Leading {
		if pause = min(pause, p.view.Deadline()-period); !shutOut {
			pause = max(pause, p.easeOff())
		}
	}
	return max(at, pause), catchUp
}

// overlapInDoubt reports whether the term can't be left to overlapping writes. That
// they are merely untried matters only if their denial would come too late.
func (p *Pace) overlapInDoubt() bool {
	o := p.overlap
	return p.conflicted || !o.Proven && (p.exclusive || o.told || o.Denied(p.t))
}

// StarvedAt is when to add an exact write, because the record stands still while only
// overlapping ones are out. Priority and fairness may be queueing just those.
func (p *Pace) StarvedAt() time.Duration {
	period := p.period
	for w := range p.view.Unconfirmed {
		if w.Overlap && p.LastExact.Outdated(p.view.Seen()) {
			// The late exact write that set off the overlapping says little of how long that takes.
			usual := max(p.recent[1], min(p.recent[0], period*3/2))
			if p.overlapped {
				usual = slices.Max(p.recent[:]) * 3 / 2
			}
			return max(w.At+2*max(period, usual), p.view.UnchangedSince()+period)
		}
	}
	return timing.Never
}

// easeOff spaces renewals out while they are slow and confirmed in order, for as long
// as the next can still answer with a period to spare. That is how a queue looks, and
// leaders that kept their pace would lengthen it until all of them lapsed.
func (p *Pace) easeOff() time.Duration {
	period, window := p.period, p.window
	lastIsDoomed := p.Overdue() && p.LastExact.Sent == p.lastSent && p.LastExact.Outdated(p.view.Seen())
	if p.disorder > 0 || lastIsDoomed {
		return 0
	}
	least, most := slices.Min(p.recent[:]), slices.Max(p.recent[:])
	// Each second of pause is one by which latency may no longer rise.
	longest, deadline := window*2/9, p.view.Deadline()
	if changing := most-least > period/2 && (p.recent[0]-p.recent[1]).Abs() > period/8; changing {
		// There is a queue to drain, so the writes in it must be counted on. After a
		// still longer pause, standbys would check their watches by reading.
		longest, deadline = window*3/10, p.lastSent+window
	}
	return min(p.lastSent+min(2*p.recent[0], 2*p.recent[1], longest), deadline-most-period)
}
