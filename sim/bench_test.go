package sim_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// BenchmarkLength shows the cost of an event, and the memory in use just before
// the end, at lengths that differ tenfold.
func BenchmarkLength(b *testing.B) {
	release, err := spec.ParseRelease("leasehold:leases")
	require.NoError(b, err)
	for _, hours := range []int{2, 20, 200} {
		b.Run(fmt.Sprintf("%dh", hours), func(b *testing.B) {
			s := &spec.Scenario{Duration: time.Duration(hours) * time.Hour, Latency: spec.Healthy, Groups: []spec.Group{{Name: "app", Replicas: 3, Release: release}}}
			steps := 0
			for b.Loop() {
				report, err := engine.Run(b.Context(), s, engine.Options{})
				require.NoError(b, err)
				steps += report.Steps
			}
			b.ReportMetric(float64(b.Elapsed())/float64(steps), "ns/event")
			b.ReportMetric(liveBytesAtEnd(b, s), "live-B")
		})
	}
}

// liveBytesAtEnd crashes the leader at the last moment, to be called while the
// whole simulation is still in memory.
func liveBytesAtEnd(b *testing.B, s *spec.Scenario) float64 {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	s = s.Clone()
	s.Events = []spec.Event{{Do: spec.Crash, At: s.Duration - 1, Who: spec.Leader}}
	before, atEnd := live(), 0.0
	_, err := engine.Run(b.Context(), s, engine.Options{Enough: func(*judge.Report) bool { atEnd = live(); return false }})
	require.NoError(b, err)
	return atEnd - before
}

func BenchmarkOneHealthyCandidate(b *testing.B) {
	for b.Loop() {
		_, err := sim.Experiment{Release: "leasehold:leases", Duration: time.Hour}.Measure(b.Context())
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.N)*float64(time.Hour)/float64(b.Elapsed()), "x-real-time")
}

func BenchmarkPlanOfThreeReleases(b *testing.B) {
	for b.Loop() {
		_, err := sim.Plan(b.Context(), []string{"client-go:configmaps", "leasehold:configmapsleases", "leasehold:leases"}, sim.PlanOptions{})
		require.NoError(b, err)
	}
}

func BenchmarkExploreOneSeed(b *testing.B) {
	failure, err := sim.Explore(b.Context(), 1, uint64(b.N), nil)
	require.NoError(b, err)
	require.Nil(b, failure)
}
