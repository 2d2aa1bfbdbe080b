// Package measure runs leasehold and its peers on real servers, and in the simulator.
package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Plan says what to measure, and how much.
type Plan struct {
	Timings    timing.Timings
	Contenders []Contender
	Profiles   []profile.Profile
	// Elections run side by side for Duration, for each profile and headline contender.
	Elections int
	Duration  time.Duration
	// Sweep lists the constant latencies.
	Sweep []time.Duration
	// Steps lists the latencies that the gated contenders meet at once.
	Steps []time.Duration
	// Outages lists their lengths, and OutageTrials is the number of each for leasehold on a Lease.
	Outages      []time.Duration
	OutageTrials int
	// Trials is the number of each event for a headline contender.
	Trials int
	// Candidates on one lock, and Locks in one process, list the sizes.
	Candidates, Locks []int
	// Handovers is how many follow each other among the fewest and the most Candidates.
	Handovers int
	// Shards are spread over Replicas by leasehold, and PeerShards by the others.
	Shards, PeerShards, Replicas int
	// Others is the number of other people's Leases in a busy namespace.
	Others int
	// Simulated is the length of each run in the simulator.
	Simulated time.Duration
	// Everything gives the costly measurements to all contenders.
	Everything bool
}

// Rig takes one of a plan's measurements.
type Rig struct {
	Plan
	*Servers
	// Done and Total count its steps so far.
	Done, Total atomic.Int64

	*tenant
}

// Start prepares for a measurement on servers. Compiling beside running elections would
// starve them, so rigs that run side by side must all be started first.
func (r *Rig) Start() (err error) {
	for _, c := range r.Contenders {
		for _, program := range []fleet.Program{c.Library, c.leanest()} {
			if _, err := program.Build(); err != nil {
				return err
			}
		}
	}
	r.tenant, err = r.newTenant()
	return err
}

// configure makes config, which has the way to a server, campaign for a new lock of t's.
func (r *Rig) configure(t *tenant, c Contender, config worker.Config) worker.Config {
	config.Locks, config.Timings, config.Tuned = t.newLock(c), worker.Timings(r.Timings), c.Tuned
	if config.Gated = c.Gated; c.Short {
		config.Timings = worker.ShortTimings
	}
	// Only the beginning and the end of the work matter.
	config.Step = relay.Forever
	return config
}

// awaitTerm waits for a term that began after the given time and that, in a crowd, goes on.
func (r *Rig) awaitTerm(ctx context.Context, election *fleet.Fleet, after time.Duration) (*fleet.Worker, history.Span, error) {
	crowded := election.Workers()[0].Config.Crowded
	limit := 8*r.Timings.LeaseDuration + time.Minute + 2*Short.MaxLeaseDuration
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	return election.Await(ctx, func(s history.Span) bool { return s.Start > after && (!crowded || s.End == history.Ongoing) })
}

// pauseUpTo keeps elections out of step with each other, and faults with renewals.
func pauseUpTo(ctx context.Context, d time.Duration) { proc.Sleep(ctx, rand.N(d)) }

// Quantiles sum up some durations, in seconds. P99 is the greatest of fewer than a hundred.
type Quantiles struct {
	N        int
	P50, P99 float64
}

func quantilesOf(durations []time.Duration) Quantiles {
	sorted := slices.Sorted(slices.Values(durations))
	n := len(sorted)
	if n == 0 {
		return Quantiles{}
	}
	return Quantiles{N: n, P50: sorted[n/2].Seconds(), P99: sorted[n*99/100].Seconds()}
}
