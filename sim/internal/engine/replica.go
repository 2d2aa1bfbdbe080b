package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	shards "github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// replica drives the machine of a group of shards. The term of its process spans the
// time in which it has any shard.
type replica struct {
	caller
	machine  *shards.Machine
	deadline time.Duration
	// terms has those of the shards that have one, and cancelled the work that is to return.
	terms     map[int]*judge.Term
	cancelled map[int]bool
}

func newReplica(p *process) *replica {
	r := &replica{terms: map[int]*judge.Term{}, cancelled: map[int]bool{}, machine: shards.New(shards.Config{
		Identity: p.candidate.Identity, Timings: p.pod.release.Timings, Count: p.pod.release.Shards, Seed: p.random.Uint64(), Decode: p.tables.decode,
	})}
	r.caller = newCaller(p, func(e machine.Event) { r.step(shards.Event{Event: e}) })
	r.claim = p.candidate.Open(p.now)
	p.cost.work += int64(p.pod.release.Shards)
	return r
}

// tables spares a hundred replicas decoding the same text.
type tables struct {
	recent [16]decoded
	next   int
}

type decoded struct {
	holder, data string
	table        *shards.Table
}

func (t *tables) decode(r *driver.Record) (*shards.Table, error) {
	for _, d := range t.recent {
		if d.table != nil && r.Native && d.holder == r.Holder && d.data == r.Data {
			return d.table, nil
		}
	}
	table, err := shards.Decode(r)
	t.recent[t.next], t.next = decoded{r.Holder, r.Data, table}, (t.next+1)%len(t.recent)
	return table, err
}

func (r *replica) wake()     { r.deliver(machine.Event{Kind: machine.Wake}) }
func (r *replica) shutdown() { r.deliver(machine.Event{Kind: machine.Shutdown}) }

func (r *replica) clockChanged() {
	if r.working() {
		r.extend(r.deadline)
	}
}

func (r *replica) abandon() {
	if r.exited = true; r.dead {
		for _, term := range r.terms {
			term.StopShard(r.now, "its process "+r.candidate.Exit, true)
		}
	}
}

func (r *replica) step(event shards.Event) {
	if r.exited {
		return
	}
	r.cost.work += replicaWork
	out := r.machine.Step(r.tick(), event)
	for i := range out.Notices {
		r.notice(&out.Notices[i], out.Deadline)
	}
	if out.Deadline != r.deadline && out.Deadline != 0 {
		r.extend(out.Deadline)
	}
	r.carry(out.Requests, out.Cancel)
	switch out.Exit {
	case machine.Running:
		r.setAlarm(out.Wake)
	case machine.ExitOverrun:
		r.exit("exited, because its work outlived its term", spec.RestartDelay)
	default:
		if len(r.terms)+len(r.cancelled) > 0 {
			r.broken(r.pod.name + " shut down before its work had returned")
		}
		r.exit("shut down", spec.RestartDelay)
	}
}

// extend leaves a term that has run out as it is, as Term does.
func (r *replica) extend(deadline time.Duration) {
	r.deadline = deadline
	r.cost.work += int64(len(r.terms))
	if r.working() {
		r.term.To = max(r.pod.clock.when(deadline), r.now)
	}
	for _, term := range r.terms {
		if r.now < term.To {
			term.To = max(r.pod.clock.when(deadline), r.now)
		}
	}
}

func (r *replica) notice(n *shards.Notice, deadline time.Duration) {
	if r.Trace != nil {
		r.traceNotice(n)
	}
	switch n.Kind {
	case shards.ClaimOpened, shards.ClaimBegan:
		r.pod.proofs[n.ClaimID] = proof{owner: r.process, begun: n.Kind == shards.ClaimBegan}
	case shards.ClaimClosed:
		delete(r.pod.proofs, n.ClaimID)
	case shards.ShardBegan:
		if r.terms[n.Shard] != nil || r.cancelled[n.Shard] {
			r.broken(r.pod.name + " began a shard whose work had yet to return")
		}
		until := max(r.pod.clock.when(deadline), r.now)
		if r.term == nil {
			r.beginWork(until, r.claim, n.Token)
		}
		r.cost.work += shardWork
		r.terms[n.Shard] = r.report.BeginShard(r.now, until, r.claim, n.Shard, n.Token)
	case shards.ShardDraining:
		r.cancelWork(n.Shard)
	case shards.ShardEnded:
		// That the work has finished is for the work to say.
		if n.Cause != safety.Finished && r.terms[n.Shard] != nil {
			r.endTerm(n.Shard, endings[n.Cause], true)
			r.cancelWork(n.Shard)
		}
	}
}

func (r *replica) endTerm(shard int, why string, lost bool) {
	if term := r.terms[shard]; term != nil {
		term.StopShard(r.now, why, lost)
		if delete(r.terms, shard); len(r.terms) == 0 {
			r.stopWork(why, lost)
		}
	}
}

// cancelWork gives every fourth shard the whole time to drain, and the others a part of it.
func (r *replica) cancelWork(shard int) {
	if r.cancelled[shard] {
		return
	}
	r.cancelled[shard] = true
	r.after(r.drainTime()/time.Duration(1+shard%4), func() { r.workReturned(shard, "its work returned") })
}

func (r *replica) failWork() {
	running := slices.DeleteFunc(slices.Sorted(maps.Keys(r.terms)), func(shard int) bool { return r.cancelled[shard] })
	if len(running) > 0 {
		r.workReturned(running[r.random.IntN(len(running))], "its work failed")
	}
}

func (r *replica) workReturned(shard int, why string) {
	delete(r.cancelled, shard)
	r.endTerm(shard, why, false)
	r.step(shards.Event{Event: machine.Event{Kind: machine.WorkReturned}, Shard: shard})
}

func (r *replica) traceNotice(n *shards.Notice) {
	switch name := r.pod.name; n.Kind {
	case shards.ClaimBegan:
		r.trace(name, "holds %s as %s", r.member(n.Store).history.Name, n.ClaimID)
	case shards.ShardBegan:
		r.trace(name, "begins shard %d with token %d", n.Shard, n.Token)
	case shards.ShardDraining:
		r.trace(name, "cancels the work of shard %d", n.Shard)
	case shards.Lost:
		r.trace(name, "loses %d shards: %s %s", n.Ended, r.member(n.Store).history.Name, n.Cause)
	case shards.Rebalanced:
		r.trace(name, "has its share of %d shards", n.Owned)
	case shards.Evicted:
		r.trace(name, "frees the %d shards of %s", n.Owned, n.Identity)
	case shards.Tampered:
		r.trace(name, "finds the table %s", n.Cause)
	}
}
