package shards

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

type work = func(context.Context, int, *election.Term) error

// run carries events to the machine and its decisions to the world. All but the
// channels belongs to the goroutine that called Run.
type run struct {
	*Group
	ctx     context.Context
	work    work
	machine *group.Machine
	calls   *carry.Calls
	proofs  *carry.Proofs

	// jobs has, by shard, those whose term is on or whose work runs. terms counts the former.
	jobs  map[int]*job
	terms int
	// returned has room for every shard, so that no job waits for a loop that has ended.
	returned chan *job
	working  sync.WaitGroup

	shuttingDown bool
	// result is the first failure of work that returned after shutdown.
	result error

	storeLogs  map[int]*carry.StoreLog
	failureLog failureLog
}

func newRun(ctx context.Context, g *Group, work work) *run {
	r := &run{
		Group: g, ctx: ctx, work: work, proofs: carry.NewProofs(!g.cfg.NoProofOfDeath),
		jobs: map[int]*job{}, returned: make(chan *job, g.Count()), storeLogs: map[int]*carry.StoreLog{},
		machine: group.New(group.Config{
			Identity: g.cfg.Identity, Address: g.cfg.Address, Timings: g.timings, Count: g.Count(), Previous: g.previous,
			Seed: rand.Uint64(), // Claim ids must be unique, not secret.
		}),
	}
	r.calls = carry.NewCalls(ctx, g.clock, &g.counters, r.proofs)
	return r
}

func plain(kind machine.EventKind) group.Event { return group.Event{Event: machine.Event{Kind: kind}} }

func (r *run) loop() error {
	r.logStart()
	var returned *job
	for event := plain(machine.Wake); ; event, returned = r.nextEvent() {
		// Shutdown goes first, so that no work starts after it, and work that returned
		// because of it isn't taken to have failed.
		if !r.shuttingDown && r.ctx.Err() != nil {
			r.shuttingDown = true
			if exit := r.step(plain(machine.Shutdown)); exit != machine.Running {
				return r.finish(exit)
			}
		}
		exit := r.step(event)
		if returned != nil {
			r.takeResult(returned)
		}
		if exit != machine.Running {
			return r.finish(exit)
		}
	}
}

func (r *run) nextEvent() (event group.Event, returned *job) {
	var shutdown <-chan struct{}
	if !r.shuttingDown {
		shutdown = r.ctx.Done()
	}
	select {
	case answer := <-r.calls.Answers:
		if answer.Wrote {
			r.storeLog(answer.Store).Wrote(answer.Seen.Warning)
		}
		return group.Event{Event: answer.Event}, nil
	case j := <-r.returned:
		j.returned = true
		r.forgetIfOver(j)
		return group.Event{Event: machine.Event{Kind: machine.WorkReturned}, Shard: j.shard}, j
	case <-r.alarm.Rung:
		r.alarm.Heard()
	case <-shutdown:
	}
	return plain(machine.Wake), nil
}

// takeResult follows the step that heard of a job's return.
func (r *run) takeResult(j *job) {
	if carry.IsCancellation(r.ctx, j.result) {
		return
	}
	if r.shuttingDown && r.result == nil {
		r.failures.Add(1)
		r.result = fmt.Errorf("shard %d: %w", j.shard, j.result)
	} else {
		r.workFailed("a shard's work failed while stopping", j)
	}
}

func (r *run) step(event group.Event) machine.Exit {
	out := r.machine.Step(r.alarm.Now(), event)
	var lost error
	for i := range out.Notices {
		n := &out.Notices[i]
		if n.Kind == group.ShardEnded && n.Cause != safety.Finished && lost == nil {
			lost = r.lossIn(out.Notices, n)
		}
		r.act(n, out.Deadline, lost)
		r.logNotice(n)
	}
	for i := range out.Requests {
		r.calls.Send(r.store(out.Requests[i].Store), &out.Requests[i])
	}
	r.calls.Prune(out.Cancel, out.HangUp)
	if out.Exit == machine.Running && !r.extendTerms(out.Deadline) {
		return r.step(plain(machine.Expired))
	}
	r.alarm.Set(out.Wake, out.Deadline)
	r.publish()
	return out.Exit
}

func (r *run) act(n *group.Notice, deadline time.Duration, lost error) {
	switch n.Kind {
	case group.ClaimOpened:
		r.proofs.ClaimOpened(n.ClaimID)
	case group.ClaimBegan:
		r.proofs.TermBegan(n.ClaimID)
		r.proofs.TookOver(n.Store)
	case group.ClaimClosed:
		r.proofs.ClaimClosed(n.ClaimID)
	case group.ShardBegan:
		r.startWork(n, deadline)
	case group.ShardDraining:
		r.drain(r.jobs[n.Shard])
	case group.ShardEnded:
		j := r.jobs[n.Shard]
		if n.Cause == safety.Finished {
			lost = nil
		} else {
			r.counters.TermLost(n.Cause)
		}
		r.endTerm(j, lost)
		if n.RetryIn > 0 {
			r.workFailed("a shard's work returned unasked; it starts again after a pause", j, "retry_in", carry.Rounded(n.RetryIn))
			j.result = nil
		}
	case group.Rebalanced:
		r.rebalances.Add(1)
	default:
	}
}

func (r *run) finish(exit machine.Exit) error {
	r.alarm.Stop()
	r.deadline.Store(0)
	r.previous = r.machine
	if exit == machine.ExitOverrun {
		return r.abandonWork()
	}
	r.cleanUp()
	r.log.Flush()
	r.retire()
	return r.result
}

// abandonWork cleans up in the background, as the caller has only moments to exit in.
func (r *run) abandonWork() error {
	for _, j := range r.jobs {
		r.endTerm(j, fmt.Errorf("%w: the work of another shard has overrun", election.ErrLost))
	}
	overran := listShards(r.machine.Working())
	err := fmt.Errorf("%w, and must return when its context ends (%s of %s)", election.ErrOverrun, overran, r.name)
	r.tell(carry.Logger.Error, "work is still running after its term, perhaps beside the next owner's; exit the process", "work", overran)
	r.board.Post(&posting{state: election.Overrun, err: err})
	go func() {
		r.cleanUp()
		r.retire()
	}()
	r.log.FlushBriefly(r.timings)
	return err
}

func (r *run) cleanUp() {
	r.calls.Close()
	// Until then the files stay locked, as this process is anything but dead.
	r.working.Wait()
	r.proofs.Close()
}
