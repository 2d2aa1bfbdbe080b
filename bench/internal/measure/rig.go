// Package measure runs leasehold and its peers on real servers, and in the simulator.
package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/bench/internal/crowd"
	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/internal/timing"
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
	// Trials is the number of each event for a headline contender.
	Trials int
	// Candidates on one lock, and Locks in one process, list the sizes.
	Candidates, Locks []int
	// Handovers is how many follow each other among the fewest and the most Candidates.
	Handovers int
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

// Start prepares for a measurement on servers.
func (r *Rig) Start() (err error) {
	// Compiling beside running elections would starve them.
	for _, c := range r.Contenders {
		if _, err := crowd.Build(c.Library); err != nil {
			return err
		}
		if _, err := c.Library.Build(); err != nil {
			return err
		}
	}
	r.tenant, err = r.newTenant()
	return err
}

// candidate campaigns for a new lock of t's.
func (r *Rig) candidate(t *tenant, c Contender, server host.Server) host.Candidate {
	return host.Candidate{Locks: t.newLock(c), Server: server, Timings: worker.Timings(r.Timings), Tuned: c.Tuned}
}

// patiently bounds a wait for something that takes a lease duration or so.
func (r *Rig) patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := 8*r.Timings.LeaseDuration + time.Minute
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
}

// pause returns early if ctx ends, which the caller's next step or result reports.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// pauseUpTo keeps elections out of step with each other, and faults with renewals.
func pauseUpTo(ctx context.Context, d time.Duration) { pause(ctx, rand.N(d)) }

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
