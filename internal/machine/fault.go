package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// fault follows a member's failures, and keeps the notices about them few.
type fault struct {
	// err is the latest failure, or nil while all is well.
	err   error
	since time.Duration
	// writes and denied are set if the failures include a write, or a denial.
	writes, denied bool

	// toldAt is the time of the last notice, and told is set if that was about
	// this fault.
	toldAt time.Duration
	told   bool
	// deniedVerb is the last denial that was told.
	deniedVerb string
	// allowed has a bit for each Op that has succeeded, and excusedUntil ends the time
	// in which denials are put down to a restart.
	allowed      uint8
	excusedUntil time.Duration
	// budgetAt is when the allowance for notices is full again.
	budgetAt time.Duration
}

const (
	remindEvery = 5 * time.Minute
	// A store that fails now and then gets faultBurst notices, and then one per
	// faultSpacing.
	faultBurst   = 3
	faultSpacing = 2 * time.Minute
)

// noteFault takes denied if err is a denial.
func (m *Machine) noteFault(mb *member, op Op, err error, denied *driver.DeniedError) {
	f, now := &mb.fault, m.now.Mono
	// A denial means little if it follows other failures, or successes of the same request.
	if denied != nil && (f.err == nil || !f.denied) {
		if f.excusedUntil = now; f.err != nil || f.allowed&(1<<op) != 0 {
			f.excusedUntil += m.startUpTime()
		}
	}
	if f.err == nil {
		f.since, f.told, f.writes, f.denied = now, false, false, false
	}
	news := !f.told || now >= f.toldAt+remindEvery || op != Get && !f.writes
	f.err, f.writes, f.denied = err, f.writes || op != Get, denied != nil
	if f.denied && now < f.excusedUntil {
		return
	}

	newDenial := denied != nil && denied.Verb != f.deniedVerb
	if newDenial && now >= f.budgetAt-2*faultBurst*faultSpacing || news && now >= f.budgetAt-(faultBurst-1)*faultSpacing {
		f.told, f.toldAt, f.budgetAt = true, now, max(f.budgetAt, now)+faultSpacing
		if newDenial {
			f.deniedVerb = denied.Verb
		}
		m.notifyAbout(mb, Notice{Kind: Fault, Op: op, Err: err, Lasted: now - f.since})
	}
}

// evidence is a sign that a store works.
type evidence uint8

const (
	byRead evidence = iota
	byChange
	byWrite
)

// clearFault ends a fault that the evidence disproves. A read says nothing about
// writes, and others' writes say nothing about our permissions.
func (m *Machine) clearFault(mb *member, by evidence) {
	f := &mb.fault
	if f.err == nil || f.writes && by == byRead || f.denied && by == byChange {
		return
	}
	if f.told {
		m.notifyAbout(mb, Notice{Kind: Recovered, Lasted: m.now.Mono - f.since})
	}
	f.err = nil
	mb.watch.retryNow()
}
