package election

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

func (r *run) finish(exit machine.Exit) error {
	r.stopTimer()
	r.endTenure()
	var err error
	switch exit {
	case machine.ExitFinished:
		err = r.job.result
	case machine.ExitLost:
		err = cmp.Or(r.displaced, r.job.lost)
	case machine.ExitOverrun:
		err = overrun(r.job.lost)
	case machine.ExitShutdown:
		if j := r.job; j != nil && j.drained && !isCancellation(r.ctx, j.result) {
			err = j.result
		}
	case machine.Running:
	}
	r.previous = r.machine
	if exit == machine.ExitOverrun {
		r.abandonWork(err)
		return err
	}
	r.calls.close()
	r.log.flush()
	r.retire()
	return err
}

// overrun doesn't wrap ErrLost, after which callers may carry on.
func overrun(lost error) error {
	return fmt.Errorf("%w, and must return when its context ends (%s)", ErrOverrun, lost.Error())
}

type joinedError interface {
	error
	Unwrap() []error
}

// isCancellation reports whether err says no more than that the work was told to stop.
func isCancellation(ctx context.Context, err error) bool {
	if joined, ok := errors.AsType[joinedError](err); ok && !errors.Is(context.Cause(ctx), joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !isCancellation(ctx, err) })
	}
	return err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrLost) ||
		errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))
}

// abandonWork cleans up in the background, as the caller has only moments to exit in.
func (r *run) abandonWork(err error) {
	r.logOverrun()
	r.rest(Overrun, err)
	logged := make(chan struct{})
	go func() {
		r.log.flush()
		close(logged)
		r.calls.close()
		// The file stays locked, as this process is anything but dead.
		<-r.job.returned
		r.proofs.claimClosed()
		r.retire()
	}()
	select {
	case <-logged:
	case <-time.After(r.cfg.timings().StopMargin() / 16):
	}
}

func (r *run) retire() {
	// Whoever sees Idle may call Run again, and waits here for its turn.
	r.turn.Lock()
	defer r.turn.Unlock()
	r.rest(Idle, nil)
	r.busy = false
}
