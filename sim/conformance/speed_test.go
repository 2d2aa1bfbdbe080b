package conformance

import (
	"context"
	"flag"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	rl "k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

var speed = flag.Bool("speed", false, "compare the simulator's speed with that of client-go under synctest")

// instantLock is the cheapest lock that there can be: no encoding, no latency.
type instantLock struct {
	rl.Interface
	record rl.LeaderElectionRecord
	writes int
}

func (l *instantLock) Get(context.Context) (*rl.LeaderElectionRecord, []byte, error) {
	return new(l.record), []byte(l.record.HolderIdentity), nil
}

func (l *instantLock) Update(_ context.Context, r rl.LeaderElectionRecord) error {
	l.record = r
	l.writes++
	return nil
}

func (l *instantLock) RecordEvent(string) {}
func (l *instantLock) Identity() string   { return identity }
func (l *instantLock) Describe() string   { return "lock" }

// This is a test only because synctest takes no *testing.B. It asserts no speed.
func TestOneHealthyCandidateBesideClientGo(t *testing.T) {
	simulated, rounds := time.Hour, 1
	if *speed {
		simulated, rounds = 24*time.Hour, 31
	}
	periods := float64(simulated / timing.Default.RetryPeriod)
	timed := func(name string, run func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			best := time.Duration(math.MaxInt64)
			for range rounds {
				start := time.Now()
				run(t)
				best = min(best, time.Since(start))
			}
			t.Logf("%.0f times real time", float64(simulated)/float64(best))
		})
	}
	timed("client-go under synctest", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), simulated)
			defer cancel()
			lock := &instantLock{}
			electors[37](ctx, clientgo.Config{Timings: timing.Default}, lock, func(context.Context) {})
			require.InDelta(t, periods, lock.writes, 2)
		})
	})
	timed("leasehold in the simulator", func(t *testing.T) {
		m, err := sim.Experiment{Release: "leasehold:leases", Profile: sim.Profile{P50: time.Millisecond}, Duration: simulated}.Measure(t.Context())
		require.NoError(t, err)
		require.InDelta(t, periods, m.RequestsPerSecond*simulated.Seconds(), 5)
	})
}
