package measure

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/sim"
	"github.com/leasehold/leasehold/test/rig/fleet"
)

// Simulation is how a contender fares under a profile in the simulator.
type Simulation struct {
	Contender Contender
	Profile   profile.Profile
	// LossesPerDay and Led are at the plan's timings.
	LossesPerDay, Led float64
	// Frontier is nil for a contender that it isn't sought for.
	Frontier *Frontier `json:",omitempty"`
}

// Frontier is the shortest lease that loses at most a term a day, and the crash failover there.
type Frontier struct {
	// Found is false if no lease is long enough.
	Found             bool
	Lease             time.Duration
	RequestsPerSecond float64
	Failover          Quantiles
}

// Simulate runs the contenders and profiles that the simulator has a model of.
func (r *Rig) Simulate(ctx context.Context) ([]*Simulation, error) {
	var all []*Simulation
	jobs := r.jobs(ctx)
	jobs.group.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range r.Profiles {
		model, modelled := modelOf(p)
		for _, c := range r.Contenders {
			if !modelled || c.Library == fleet.Concurrency {
				continue
			}
			s := &Simulation{Contender: c, Profile: p}
			all = append(all, s)
			jobs.start(c, func(ctx context.Context) error { return r.simulate(ctx, s, model) })
		}
	}
	return all, jobs.wait()
}

var lockNames = map[Backend]string{Lease: "leases", ConfigMap: "configmaps", Multi: "configmapsleases", Etcd: "etcd"}

func (r *Rig) simulate(ctx context.Context, s *Simulation, model sim.Profile) error {
	c := s.Contender
	experiment := sim.Experiment{
		Release: fmt.Sprintf("%s:%s@%s", c.Library, lockNames[c.Backend], r.Timings), BasicVerbs: c.Basic, Tuned: c.Tuned,
		Candidates: replicas, Profile: model, Duration: r.Simulated,
	}
	usual, err := experiment.Measure(ctx)
	s.LossesPerDay, s.Led = usual.LossesPerDay, usual.Led
	if err == nil && (c.Headline() || r.Everything) && s.Profile != profile.Healthy {
		s.Frontier, err = frontierOf(ctx, experiment)
	}
	return err
}

func frontierOf(ctx context.Context, experiment sim.Experiment) (*Frontier, error) {
	experiment.Profile.TailInSpells = true
	shortest, found, err := experiment.ShortestLease(ctx, 1)
	if err != nil || !found {
		return new(Frontier), err
	}
	experiment.Release = shortest.Release
	failover, err := experiment.Failover(ctx)
	return &Frontier{
		Found: true, Lease: time.Duration(shortest.LeaseDuration), RequestsPerSecond: shortest.RequestsPerSecond,
		Failover: Quantiles{N: failover.Crashes, P50: time.Duration(failover.P50).Seconds(), P99: time.Duration(failover.P99).Seconds()},
	}, err
}

// modelOf fails for one slow side, for a queue, and for spells other than outages and constant slowness.
func modelOf(p profile.Profile) (model sim.Profile, ok bool) {
	switch {
	case p.Side != profile.Both || p.Service != 0:
	case p.Every == 0:
		return sim.Profile{P50: p.P50, P99: p.P99, Hangs: p.Hang, Errors: p.Fail}, true
	case p.Hang == 0 && p.Fail == 1 && p.P99 == 0:
		return sim.Profile{Outage: p.For, OutageEvery: p.Every}, true
	case p.Hang == 0 && p.Fail == 0 && p.P50 == p.P99:
		return sim.Profile{SpellLatency: p.P50, Spell: p.For, SpellEvery: p.Every}, true
	}
	return model, false
}
