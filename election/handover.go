package election

import (
	"context"

	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/printable"
)

// ErrSteppedDown is wrapped, with the reason, by the cause of the work's context when the
// lock is being handed over. The term goes on until the work has returned. Run then
// stands by; RunOnce and RunGated return an error that wraps both this and ErrLost.
var ErrSteppedDown = carry.ErrSteppedDown

// StepDown ends the current term as a shutdown would, and leaves the lock to others for
// two and a half retry periods. If nobody takes it, Run leads again. StepDown doesn't
// wait, so the work may call it. It reports whether there was a term to end.
func (e *Elector) StepDown() bool {
	term := e.board.Latest().term
	if term == nil || !term.Valid() {
		return false
	}
	e.unwanted.Store(term)
	e.alarm.Ring()
	return true
}

// SetEligible says whether this candidate may lead, which it may at first. One that may
// not steps down, even if no other is there, and goes on following the election. It can
// be called at any time, before Run too, and doesn't wait.
func (e *Elector) SetEligible(eligible bool) {
	e.ineligible.Store(!eligible)
	e.alarm.Ring()
}

// Follow keeps Status current without taking part, until ctx ends. It only reads and
// watches. Use it in place of Run, in a program that has to find the leader.
func (e *Elector) Follow(ctx context.Context) error {
	r, err := e.begin(ctx, following)
	if err != nil {
		return err
	}
	return r.loop()
}

// order is the next thing that the caller has asked for and the machine has yet to hear.
func (r *run) order() (kind machine.EventKind, given bool) {
	switch {
	case !r.shuttingDown && r.ctx.Err() != nil:
		r.shuttingDown = true
		return machine.Shutdown, true
	case r.mode != following && r.barred != r.ineligible.Load():
		r.barred = !r.barred
		r.logEligibility()
		if r.barred {
			return machine.Ineligible, true
		}
		return machine.Eligible, true
	case r.unwanted.Load() != nil:
		term := r.unwanted.Swap(nil)
		return machine.StepDown, r.job != nil && term == r.job.term
	}
	return machine.Wake, false
}

func (r *run) explainStepDown(n *machine.Notice) string {
	switch {
	case n.Seen != nil:
		return "the lock is handed to " + printable.Short(n.Seen.Request.Successor)
	case r.barred:
		return "this candidate is no longer eligible"
	default:
		return "StepDown was called"
	}
}
