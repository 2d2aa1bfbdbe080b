package election

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/leasehold/leasehold/internal/carry"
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

	calls     *carry.Calls
	proofs    *carry.Proofs
	storeLogs []carry.StoreLog

	mode mode
	// shuttingDown and barred, which is for ineligible, are what the machine has been told.
	shuttingDown, barred bool
	// claimID is that of the latest claim.
	claimID string
	// tenure is closed once another may have led since the last term, for the reason in
	// displaced. It is nil while that is so.
	tenure    chan struct{}
	displaced error
	// job is the latest term's work, or nil before the first.
	job *job
	// shown is what the published status was made from.
	shown summary
	pulse *pulse
}

// job is the work of one term.
type job struct {
	term   *Term
	began  time.Duration
	cancel context.CancelCauseFunc
	// lost is why the term was lost, if it was.
	lost  error
	cause safety.Cause
	// steppedDown is why it is handed over, if it is.
	steppedDown error
	// returned is closed after result is set, and handled once the machine knows.
	returned chan struct{}
	result   error
	handled  bool
	// drained is set if the work was still running at shutdown.
	drained bool
}

func newRun(ctx context.Context, e *Elector, mode mode) *run {
	r := &run{Elector: e, ctx: ctx, mode: mode, barred: mode == following || e.ineligible.Load()}
	r.machine = machine.New(machine.Config{
		Identity: e.cfg.Identity, Timings: e.cfg.timings(), Stores: len(e.stores), Once: mode == once, Gated: mode == gated, Previous: e.previous,
		Transferable: true, Address: e.cfg.Address, Priority: e.cfg.Priority, Ineligible: r.barred,
		Seed: rand.Uint64(), // Claim ids must be unique, not secret.
	})
	r.proofs = carry.NewProofs(!e.cfg.NoProofOfDeath && len(e.stores) > 0)
	r.calls = carry.NewCalls(carry.WithCandidacy(ctx, mode != following, e.cfg.timings()), e.clock, &e.counters, r.proofs)
	for _, name := range e.names {
		r.storeLogs = append(r.storeLogs, carry.StoreLog{Log: &e.log, Name: name, Timings: e.cfg.timings()})
	}
	return r
}

func (r *run) loop() error {
	r.logStart()
	// One Answer serves all turns. With small frames an idle Run needs half the stack.
	next := carry.Answer{Event: machine.Event{Kind: machine.Wake}}
	for {
		if exit := r.obeyAndStep(&next.Event); exit != machine.Running {
			return r.finish(exit)
		}
		r.await(&next)
	}
}

// obeyAndStep puts orders first, so that no work starts after them, and work that returned
// because of one isn't taken to have finished.
func (r *run) obeyAndStep(event *machine.Event) machine.Exit {
	for kind, given := r.order(); given; kind, given = r.order() {
		if exit := r.step(machine.Event{Kind: kind}); exit != machine.Running {
			return exit
		}
	}
	return r.step(*event)
}

func (r *run) await(next *carry.Answer) {
	var shutdown, returned <-chan struct{}
	if !r.shuttingDown {
		shutdown = r.ctx.Done()
	}
	if r.job != nil && !r.job.handled {
		returned = r.job.returned
	}
	*next = carry.Answer{}
	next.Kind = machine.Wake
	select {
	case *next = <-r.calls.Answers:
		if next.Wrote {
			r.storeLogs[next.Store].Wrote(next.Seen.Warning)
		}
	case <-returned:
		r.job.handled, r.job.drained = true, r.ctx.Err() != nil
		next.Kind = machine.WorkReturned
	case <-r.alarm.Rung:
		r.alarm.Heard()
	case <-shutdown:
	}
}

func (r *run) step(event machine.Event) machine.Exit {
	out := r.machine.Step(r.alarm.Now(), event)
	for i := range out.Notices {
		r.act(&out.Notices[i], out)
		r.logNotice(&out.Notices[i])
	}
	for i := range out.Requests {
		r.calls.Send(r.stores[out.Requests[i].Store], &out.Requests[i])
	}
	r.calls.Prune(out.Cancel, out.HangUp)
	if out.Deadline != 0 && !r.job.term.core().Extend(out.Deadline) {
		return r.step(machine.Event{Kind: machine.Expired})
	}
	r.alarm.Set(min(out.Wake, r.publish()), out.Deadline)
	return out.Exit
}

func (r *run) act(n *machine.Notice, out *machine.Output) {
	switch n.Kind {
	case machine.ClaimOpened:
		r.claimID = n.ClaimID
		r.proofs.ClaimOpened(r.claimID)
	case machine.ClaimClosed:
		r.proofs.ClaimClosed(r.claimID)
	case machine.TermBegan:
		r.startWork(n.Token, out.Deadline)
		r.displaced = nil
		r.counters.TermBegan()
		r.announce(true)
	case machine.Draining:
		r.job.cancel(context.Cause(r.ctx))
	case machine.SteppingDown:
		r.job.steppedDown = fmt.Errorf("%w: %s", ErrSteppedDown, r.explainStepDown(n))
		r.job.cancel(r.job.steppedDown)
	case machine.TermEnded:
		if n.Cause != safety.Finished {
			r.job.lost = fmt.Errorf("%w: %s", ErrLost, r.storeLogs[n.Store].ExplainLoss(n))
			r.counters.TermLost(n.Cause)
		}
		r.job.cause = n.Cause
		r.job.term.core().End(r.job.lost)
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
	term := (*Term)(carry.NewTerm(r.ctx, r.alarm, token, deadline, r.proofs.TermBegan(r.claimID), r.tenure))
	for i := range r.stores {
		r.proofs.TookOver(i)
	}
	ctx, cancel := context.WithCancelCause(term.Context())
	j := &job{term: term, began: r.clock.Elapsed(), cancel: cancel, returned: make(chan struct{})}
	r.job = j
	// First, so that the work finds itself the leader in Status.
	r.publish()
	go carry.RunWork(func() {
		// The process may have been paused since the term began.
		if term.Valid() {
			j.result = r.work(ctx, term)
		}
	}, func() { close(j.returned) })
}
