package election

import (
	"cmp"
	"fmt"

	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine"
)

func (r *run) finish(exit machine.Exit) error {
	r.alarm.Stop()
	r.endTenure()
	var err error
	switch exit {
	case machine.ExitFinished:
		err = r.job.result
	case machine.ExitLost:
		err = cmp.Or(r.displaced, r.job.lost)
	case machine.ExitSteppedDown:
		err = fmt.Errorf("%w: %w", ErrLost, r.job.steppedDown)
	case machine.ExitOverrun:
		err = overrun(r.job.lost)
	case machine.ExitShutdown:
		if j := r.job; j != nil && j.drained && !carry.IsCancellation(r.ctx, j.result) {
			err = j.result
		}
	case machine.Running:
	}
	r.previous = r.machine
	if exit == machine.ExitOverrun {
		r.abandonWork(err)
		return err
	}
	r.calls.Close()
	r.log.Flush()
	r.retire()
	return err
}

// overrun doesn't wrap ErrLost, after which callers may carry on.
func overrun(lost error) error {
	return fmt.Errorf("%w, and must return when its context ends (%s)", ErrOverrun, lost.Error())
}

// abandonWork cleans up in the background, as the caller has only moments to exit in.
func (r *run) abandonWork(err error) {
	r.logOverrun()
	r.rest(Overrun, err)
	go func() {
		r.calls.Close()
		// The file stays locked, as this process is anything but dead.
		<-r.job.returned
		r.proofs.Close()
		r.retire()
	}()
	r.log.FlushBriefly(r.cfg.timings())
}

func (r *run) retire() {
	// Whoever sees Idle may call Run again, and waits here for its turn.
	r.turn.Lock()
	defer r.turn.Unlock()
	r.rest(Idle, nil)
	r.busy = false
}
