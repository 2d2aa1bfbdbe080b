package election

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// run carries events to the machine and its decisions to the world. All but the
// channels belongs to the goroutine that called Run.
type run struct {
	*Elector
	ctx     context.Context
	work    func(context.Context, *Term) error
	machine *machine.Machine

	events  chan answer
	wakeUps chan struct{}
	timer   *clock.Timer
	timerAt time.Duration
	calls   calls

	shuttingDown bool
	proofs       *proofs
	faults       []faultLog
	// warnings are those that each member's last write came with.
	warnings map[int]string
	// tenure is closed once another may have led since the last term, for the reason in
	// displaced. It is nil while that is so.
	tenure    chan struct{}
	displaced error
	// job is the latest term's work, or nil before the first.
	job *job
	// shown is what the published status was made from.
	shown summary
}

// job is the work of one term.
type job struct {
	term   *Term
	began  time.Duration
	cancel context.CancelCauseFunc
	// lost is why the term was lost, if it was.
	lost  error
	cause safety.Cause
	// returned is closed after result is set, and handled once the machine knows.
	returned chan struct{}
	result   error
	handled  bool
	// drained is set if the work was still running at shutdown.
	drained bool
}

// longestNap bounds how long a term's context outlasts a suspend, during which
// timers stand still.
const longestNap = 900 * time.Millisecond

func newRun(ctx context.Context, e *Elector, mode mode) *run {
	r := &run{
		Elector: e, ctx: ctx, faults: make([]faultLog, len(e.stores)),
		events: make(chan answer), wakeUps: make(chan struct{}, 1),
		machine: machine.New(machine.Config{
			Identity: e.cfg.Identity, Timings: e.cfg.timings(), Stores: len(e.stores), Once: mode == once, Gated: mode == gated, Previous: e.previous,
			Seed: rand.Uint64(), // Claim ids must be unique, not secret.
		}),
	}
	r.proofs = newProofs(!e.cfg.NoProofOfDeath && len(e.stores) > 0)
	r.calls.init(ctx)
	return r
}

func (r *run) loop() error {
	r.logStart()
	event := machine.Event{Kind: machine.Wake}
	for {
		// Shutdown goes first, so that no work starts after it, and work that returned
		// because of it isn't taken to have finished.
		if !r.shuttingDown && r.ctx.Err() != nil {
			r.shuttingDown = true
			if exit := r.step(machine.Event{Kind: machine.Shutdown}); exit != machine.Running {
				return r.finish(exit)
			}
		}
		if exit := r.step(event); exit != machine.Running {
			return r.finish(exit)
		}
		event = r.nextEvent()
	}
}

func (r *run) nextEvent() machine.Event {
	var shutdown, returned <-chan struct{}
	if !r.shuttingDown {
		shutdown = r.ctx.Done()
	}
	if r.job != nil && !r.job.handled {
		returned = r.job.returned
	}
	select {
	case answer := <-r.events:
		if answer.write {
			r.logWarning(answer.member, answer.Seen.Warning)
		}
		return answer.Event
	case <-returned:
		r.job.handled, r.job.drained = true, r.ctx.Err() != nil
		return machine.Event{Kind: machine.WorkReturned}
	case <-r.wakeUps:
		r.timerAt = math.MinInt64
	case <-shutdown:
	}
	return machine.Event{Kind: machine.Wake}
}

func (r *run) step(event machine.Event) machine.Exit {
	elapsed := r.clock.Elapsed()
	out := r.machine.Step(machine.Now{Mono: elapsed - r.start, Wall: r.clock.Now()}, event)
	for i := range out.Notices {
		r.act(&out.Notices[i], out)
		r.logNotice(&out.Notices[i])
	}
	for i := range out.Requests {
		r.send(&out.Requests[i])
	}
	r.calls.prune(out.Cancel, out.HangUp)
	if out.Deadline != 0 && !r.job.term.extend(r.onClock(out.Deadline)) {
		return r.step(machine.Event{Kind: machine.Expired})
	}

	wake := r.onClock(out.Wake)
	if out.Deadline != 0 && out.Deadline != machine.Never {
		wake = min(wake, elapsed+longestNap)
	}
	r.setTimer(wake)
	r.publish()
	return out.Exit
}

// onClock turns one of the machine's times into a reading of the clock.
func (r *run) onClock(t time.Duration) time.Duration {
	if t == machine.Never {
		return t
	}
	return r.start + t
}

// setTimer leaves a timer that is too early alone: a spare step costs less than a
// new timer for every event.
func (r *run) setTimer(at time.Duration) {
	r.stepDue.Store(int64(at))
	now := r.clock.Elapsed()
	if at == machine.Never || now < r.timerAt && r.timerAt <= at && r.timer != nil {
		return
	}
	r.stopTimer()
	r.timer, r.timerAt = r.clock.AfterFunc(at-now, r.wake), at
}

func (r *run) stopTimer() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *run) wake() {
	select {
	case r.wakeUps <- struct{}{}:
	default:
	}
}

func (r *run) act(n *machine.Notice, out *machine.Output) {
	switch n.Kind {
	case machine.ClaimOpened:
		r.proofs.claimOpened(n.ClaimID)
	case machine.ClaimClosed:
		r.proofs.claimClosed()
	case machine.TermBegan:
		r.startWork(n.Token, r.onClock(out.Deadline))
		r.displaced = nil
		r.counters.termBegan()
		r.announce(true)
	case machine.Draining:
		r.job.cancel(context.Cause(r.ctx))
	case machine.TermEnded:
		if n.Cause != safety.Finished {
			r.job.lost = fmt.Errorf("%w: %s", ErrLost, r.explainLoss(n))
			r.counters.termLost(n.Cause)
		}
		r.job.cause = n.Cause
		r.job.term.end(r.job.lost)
		r.announce(false)
	case machine.Displaced:
		if r.job.cause == safety.Lapsed {
			r.displaced = fmt.Errorf("%w: %s", ErrLost, r.explainDisplacement(n))
		}
		r.endTenure()
	default:
	}
}

func (r *run) endTenure() {
	if r.tenure != nil {
		close(r.tenure)
		r.tenure = nil
	}
}

func (r *run) startWork(token uint64, deadline time.Duration) {
	if r.tenure == nil {
		r.tenure = make(chan struct{})
	}
	term := &Term{tenure: r.tenure, token: token, clock: r.clock, wake: r.wake, proof: r.proofs.termBegan()}
	term.deadline.Store(int64(deadline))
	term.ctx, term.cancel = context.WithCancelCause(context.WithValue(context.WithoutCancel(r.ctx), termKey{}, term))
	ctx, cancel := context.WithCancelCause(term.ctx)
	j := &job{term: term, began: r.clock.Elapsed(), cancel: cancel, returned: make(chan struct{})}
	r.job = j
	// First, so that the work finds itself the leader in Status.
	r.publish()
	go runWork(j.returned, func() {
		// The process may have been paused since the term began.
		if term.Valid() {
			j.result = r.work(ctx, term)
		}
	})
}

// runWork closes returned unless work panics. Its other goroutines may run until the
// process is gone, so a panic must not release the lock. It keeps its stack.
func runWork(returned chan<- struct{}, work func()) {
	defer func() {
		if reason := recover(); reason != nil {
			panic(reason)
		}
		close(returned)
	}()
	work()
}
