package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

func (r *run) finish(exit machine.Exit) error {
	r.stopTimer()
	var err error
	switch exit {
	case machine.ExitFinished:
		err = r.job.result
	case machine.ExitLost:
		err = r.job.lost
	case machine.ExitOverrun:
		// Not wrapping ErrLost, after which callers may carry on.
		err = fmt.Errorf("%w, and must return when its context ends (%s)", ErrOverrun, r.job.lost.Error())
	case machine.ExitShutdown:
		if j := r.job; j != nil && j.drained && !r.isCancellation(j.result) {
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

type joinedError interface {
	error
	Unwrap() []error
}

// isCancellation reports whether err says no more than that the work was told to stop.
func (r *run) isCancellation(err error) bool {
	if joined, ok := errors.AsType[joinedError](err); ok && !errors.Is(context.Cause(r.ctx), joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !r.isCancellation(err) })
	}
	return err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrLost) ||
		errors.Is(err, r.ctx.Err()) || errors.Is(err, context.Cause(r.ctx))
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
