package measure

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
)

// Sharding is how a contender keeps many shards on the plan's Replicas.
type Sharding struct {
	Contender         Contender
	Shards            int
	RequestsPerSecond float64
	// Fewest and Most are the shards of a replica in steady state.
	Fewest, Most int

	// The rest is leasehold's alone. PlainRequestsPerSecond are those of one plain leader for each replica.
	PlainRequestsPerSecond                                 float64 `json:",omitempty"`
	Join, Leave, SlowLeave, Kill, Crash, Partition, Outage Change  `json:",omitzero"`
}

// Change is what one kind of event did to a group, over all trials.
type Change struct {
	// Balanced is the time from each event until the last shard that moved was worked on again.
	Balanced Quantiles
	// Gap has the time without work before each new term, and so counts the moves. Needed is the fewest possible.
	Gap    Quantiles
	Needed int

	balanced, gaps []time.Duration
	// slow is how many of each event's moves Balanced leaves out.
	slow int
}

// ShortOutage is one that every term outlasts.
func (p *Plan) ShortOutage() time.Duration { return p.Timings.Window() / 2 }

// SlowDrain is how long one shard takes to drain in Sharding.SlowLeave.
func (p *Plan) SlowDrain() time.Duration { return p.Timings.LeaseDuration / 3 }

// Sharded contenders are in the section on shards. The tuned client-go stands for both.
func (c Contender) Sharded() bool { return c.Headline() && c.Ungated() && !c.Basic && c.releases() }

// ManyShards measures leasehold's groups and then, as they load the machine, the peers' election for each shard.
func (r *Rig) ManyShards(ctx context.Context) ([]*Sharding, error) {
	var all []*Sharding
	for _, ours := range []bool{true, false} {
		jobs := r.jobs(ctx)
		for _, c := range r.Contenders {
			if c.Ours() != ours {
				continue
			}
			s := &Sharding{Contender: c}
			all = append(all, s)
			if ours {
				jobs.start(c, func(ctx context.Context) error { return r.runGroup(ctx, s) })
				jobs.start(c, func(ctx context.Context) error { return r.plainLeaders(ctx, s) })
			} else {
				jobs.start(c, func(ctx context.Context) error { return r.electEachShard(ctx, s) })
			}
		}
		if err := jobs.wait(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// plainLeaders have a process each, as replicas do. Within one, they would share their renewals on etcd.
func (r *Rig) plainLeaders(ctx context.Context, s *Sharding) (err error) {
	c := s.Contender
	var processes []*fleet.Process
	for range r.Replicas {
		var election fleet.Fleet
		defer election.Close()
		w, err := election.Start(c.Library, r.configure(r.tenant, c, r.via(c, r.address(c))))
		if err != nil {
			return err
		}
		if _, _, err := r.awaitTerm(ctx, &election, 0); err != nil {
			return err
		}
		processes = append(processes, w.Process)
	}
	s.PlainRequestsPerSecond, err = r.steadyRequests(ctx, processes)
	return err
}

func (r *Rig) runGroup(ctx context.Context, s *Sharding) error {
	c := s.Contender
	wire, err := relay.NewTCP(r.address(c))
	if err != nil {
		return err
	}
	defer wire.Close()
	g := &group{rig: r, config: r.configure(r.tenant, c, r.via(c, wire.Addr())), killed: map[string]time.Duration{}}
	defer g.fleet.Close()
	s.Shards, g.config.Shards, g.config.Bounded = r.Shards, r.Shards, true
	for range r.Replicas {
		g.start()
	}
	if g.awaitBalance(ctx); g.err != nil {
		return g.err
	}
	var processes []*fleet.Process
	for _, w := range g.live {
		processes = append(processes, w.Process)
	}
	s.RequestsPerSecond, g.err = r.steadyRequests(ctx, processes)
	s.noteSpread(slices.Collect(maps.Values(g.owned())))

	for range (r.Trials + 3) / 4 {
		g.join(ctx, &s.Join)
		g.leave(ctx, &s.Leave)
		g.kill(ctx, &s.Kill, func(p *fleet.Process) { p.Kill() })
		g.join(ctx, &s.Join)
	}
	g.kill(ctx, &s.Crash, (*fleet.Process).Crash)
	g.join(ctx, &s.Join)

	for range (r.Trials + 7) / 8 {
		g.leaveSlowly(ctx, &s.SlowLeave)
		g.partition(ctx, c, &s.Partition)
	}

	at := history.Now()
	wire.Refuse()
	proc.Sleep(ctx, r.ShortOutage())
	wire.Heal()
	proc.Sleep(ctx, r.Timings.LeaseDuration)
	g.awaitBalance(ctx)
	g.note(&s.Outage, at, 0)
	return errors.Join(g.err, g.check())
}

// electEachShard starts the replicas one after another, each with a candidate for every shard.
func (r *Rig) electEachShard(ctx context.Context, s *Sharding) error {
	c := s.Contender
	s.Shards = r.PeerShards
	elections := make([]fleet.Fleet, s.Shards)
	var processes []*fleet.Process
	defer func() {
		for _, p := range processes {
			p.Kill()
		}
	}()
	for range r.Replicas {
		p, err := fleet.Launch(c.Library)
		if err != nil {
			return err
		}
		processes = append(processes, p)
	}
	for i := range elections {
		config := r.configure(r.tenant, c, r.via(c, r.address(c)))
		config.Crowded, config.Shared = true, true
		elections[i].Join(processes[0], config)
	}
	for _, p := range processes[1:] {
		proc.Sleep(ctx, r.Timings.RetryPeriod/time.Duration(r.Replicas))
		for i := range elections {
			elections[i].Join(p, elections[i].Workers()[0].Config)
		}
	}
	var err error
	if s.RequestsPerSecond, err = r.steadyRequests(ctx, processes); err != nil {
		return err
	}
	owned := make([]int, len(processes))
	for i := range elections {
		leader, _, err := r.awaitTerm(ctx, &elections[i], 0)
		if err != nil {
			return err
		}
		owned[slices.Index(processes, leader.Process)]++
	}
	s.noteSpread(owned)
	return nil
}

func (s *Sharding) noteSpread(owned []int) { s.Fewest, s.Most = slices.Min(owned), slices.Max(owned) }

// steadyRequests returns the rate of all processes together.
func (r *Rig) steadyRequests(ctx context.Context, processes []*fleet.Process) (perSecond float64, err error) {
	sent := func() (sum int64) {
		for _, p := range processes {
			used, failure := p.Usage(false)
			sum, err = sum+used.Requests, errors.Join(err, failure)
		}
		return sum
	}
	proc.Sleep(ctx, 2*r.Timings.RetryPeriod)
	before, began := sent(), time.Now()
	proc.Sleep(ctx, r.Timings.LeaseDuration+r.Timings.RetryPeriod/2)
	perSecond = float64(sent()-before) / time.Since(began).Seconds()
	return perSecond, err
}
