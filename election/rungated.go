package election

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/leasehold/leasehold/internal/carry"
)

// RunGated is Run for work that has its effects behind gate. The work starts with the first
// term and runs on through a lapse, which only shuts the gate until the next term. After
// an outage this candidate comes first, as long as the others use RunGated too.
//
//   - When ctx ends, the work is cancelled, and the gate stays open until it has returned.
//     RunGated then returns as Run does, and so it does when the work returns by itself.
//   - Once somebody else may have held the lock, the work is cancelled and RunGated returns
//     an error that wraps ErrLost, or ErrOverrun if the work takes longer than a lease duration.
//   - A handover drains as the end of ctx does, and gives an error that wraps ErrLost.
//   - A step that outlasts its term gives ErrOverrun, as work does in Run.
func (e *Elector) RunGated(ctx context.Context, gate *Gate, work func(ctx context.Context) error) error {
	if gate == nil || work == nil {
		return errors.New("election: RunGated needs a gate from NewGate, and the function that should run behind it")
	}
	r, err := e.begin(ctx, gated)
	if err != nil {
		return err
	}
	// Either the caller or the work's return shuts the Run down.
	var shutDown context.CancelFunc
	r.ctx, shutDown = context.WithCancel(ctx)
	defer shutDown()
	workCtx, cancelWork := context.WithCancelCause(ctx)
	defer cancelWork(nil)
	gate.end(nil)

	// Work that returns because of a handover hasn't finished.
	finished := func() {
		if !errors.Is(context.Cause(workCtx), ErrSteppedDown) {
			shutDown()
		}
	}
	var result error
	var begin sync.Once
	returned := make(chan struct{})
	r.work = func(termCtx context.Context, term *Term) error {
		defer context.AfterFunc(termCtx, func() {
			if cause := context.Cause(termCtx); errors.Is(cause, ErrSteppedDown) {
				cancelWork(cause)
			}
		})()
		open, shut := context.WithCancelCause(term.Context())
		defer shut(nil)
		return gate.open(open, term, func() {
			begin.Do(func() {
				go carry.RunWork(func() {
					if result = work(workCtx); ctx.Err() != nil && carry.IsCancellation(ctx, result) {
						result = nil
					}
				}, func() {
					close(returned)
					finished()
				})
			})
			select {
			case <-returned:
				// First, so that the term's end isn't taken for anything else.
				finished()
				shut(nil)
			case <-open.Done():
			}
		})
	}
	err = r.loop()
	begin.Do(func() { close(returned) })
	cancelWork(err)
	gate.end(cmp.Or(err, fmt.Errorf("election: RunGated has ended, so its gate is shut: %w", context.Canceled)))

	impatient := make(chan struct{})
	if errors.Is(err, ErrOverrun) {
		return err
	} else if err != nil {
		defer e.clock.AfterFunc(e.cfg.LeaseDuration, func() { close(impatient) }).Stop()
	}
	select {
	case <-returned:
		return cmp.Or(err, result)
	case <-impatient:
		return overrun(err)
	}
}

// end turns away the steps that wait for a term, until it is called with nil.
func (g *Gate) end(why error) {
	_ = g.change(func(s *gateState) error {
		s.ended = why
		return nil
	})
}
