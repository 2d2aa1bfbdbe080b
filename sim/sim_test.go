package sim_test

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/leasehold/leasehold/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(t *testing.T, name string) *sim.Scenario {
	s, err := sim.Load(name)
	require.NoError(t, err)
	return s
}

func TestBuiltinsShowWhatTheySayWithAnySeed(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"configmaps-to-leases": "separate-locks", "skipped-release": "separate-locks", "relaxed-timings": "short-wait",
		"paused-leader": "outstayed", "slow-drain": "early-release", "deleted-lock": "tampering",
		"staged-migration": "", "missing-rbac": "", "lease-to-etcd": "", "slow-api-server": "",
		"store-outage": "", "stretching-lease": "", "shards": "", "priority": "",
	}
	require.Len(t, sim.Builtins(), len(want))
	for name, cause := range want {
		for seed := range uint64(5) {
			r, err := load(t, name).WithSeed(seed + 1).Run(t.Context())
			require.NoError(t, err)
			assert.Empty(t, r.Violations, name)
			if name == "slow-api-server" {
				assert.Positive(t, r.Jobs[0].Restarts)
				assert.Zero(t, r.Jobs[1].Losses+r.Jobs[1].Restarts)
				continue
			}
			assert.Equal(t, cause, causes(r), "%s, seed %d", name, seed+1)
			if len(r.Jobs) > 1 {
				assert.Zero(t, r.Jobs[1].Shared, "leasehold in %s", name)
			}
			if name == "store-outage" {
				assert.Positive(t, r.Jobs[0].Restarts)
				assert.Zero(t, r.Jobs[1].Restarts)
			}
			if name == "stretching-lease" {
				assert.Greater(t, time.Duration(r.Jobs[0].LongestGap), 5*time.Minute)
				assert.Less(t, time.Duration(r.Jobs[1].LongestGap), 6*time.Second)
			}
			if name == "missing-rbac" {
				assert.Equal(t, "old-", r.Terms[1].Pod[:4], "an old pod takes over while the Role is short")
				assert.Equal(t, "new-", r.Terms[len(r.Terms)-1].Pod[:4])
			}
		}
	}
}

func everyOutput(t *testing.T, seed uint64) string {
	var out bytes.Buffer
	for _, name := range []string{"staged-migration", "lease-to-etcd", "deleted-lock", "shards"} {
		r, err := load(t, name).WithSeed(seed).Trace(t.Context(), &out)
		require.NoError(t, err)
		require.NoError(t, r.WriteText(&out, 80))
		require.NoError(t, r.WriteHTML(&out))
		require.NoError(t, json.NewEncoder(&out).Encode(r))
	}
	m, err := sim.Plan(t.Context(), []string{"client-go-v0.26:leases", "leasehold:leases@60s"}, sim.PlanOptions{})
	require.NoError(t, err)
	require.NoError(t, json.NewEncoder(&out).Encode(m))
	return out.String()
}

func TestASeedDecidesEveryByte(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	first := everyOutput(t, 7)
	runtime.GOMAXPROCS(8)
	assert.True(t, first == everyOutput(t, 7))
	assert.False(t, first == everyOutput(t, 8))
}

func TestTheTimelineFitsTheTerminal(t *testing.T) {
	t.Parallel()
	for _, name := range sim.Builtins() {
		r, err := load(t, name).Run(t.Context())
		require.NoError(t, err)
		for _, columns := range []int{50, 80, 132} {
			var out strings.Builder
			require.NoError(t, r.WriteText(&out, columns))
			for line := range strings.SplitSeq(out.String(), "\n") {
				assert.LessOrEqual(t, utf8.RuneCountInString(line), columns, line)
			}
			assert.Equal(t, !r.OK, strings.Contains(out.String(), "XX"), name)
		}
	}
}

func TestNamesStayTextInThePage(t *testing.T) {
	t.Parallel()
	r := runText(t, `
about: </p><script>alert(1)</script>
duration: 1m
pods:
  - {name: '"><script>a', job: <script>b, identity: <script>c, replicas: 2, release: 'client-go:lease/<script>d'}
events: [{at: 9s, do: pause, who: leader, for: 1s}]`)
	var page strings.Builder
	require.NoError(t, r.WriteHTML(&page))
	assert.NotContains(t, page.String(), "<script")
	for _, name := range []string{"alert", "a-0", "b", "c", "d"} {
		assert.Contains(t, page.String(), "&lt;script&gt;"+name)
	}
	assert.NotRegexp(t, `src=|href=|url\(|ZgotmplZ`, page.String())
}

func TestCancellationStopsEverything(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := load(t, "staged-migration").Run(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = sim.Explore(ctx, 1, 1<<40, nil)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = sim.Plan(ctx, []string{"client-go:leases", "leasehold:leases"}, sim.PlanOptions{})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestPlan(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		releases        string
		releaseOnCancel bool
		// unsafe has the cause of each move, in the order of Migration.Moves.
		unsafe, sequence, flaw string
	}{
		{
			releases: "client-go:configmaps leasehold:configmapsleases leasehold:leases",
			unsafe:   ",separate-locks,,,separate-locks,", flaw: "outstayed",
			sequence: "client-go-v0.23:configmaps leasehold:configmapsleases leasehold:leases",
		},
		{
			releases: "client-go:configmaps client-go:leases", unsafe: "separate-locks,separate-locks",
			sequence: "client-go-v0.23:configmaps leasehold:configmapsleases client-go-v0.37:leases",
		},
		{
			releases: "client-go:configmapsleases client-go:leases", unsafe: ",", flaw: "multi-lock-race",
			sequence: "client-go-v0.27:configmapsleases client-go-v0.37:leases",
		},
		{
			// After its own release, v0.27 waits the one second that the ConfigMap then shows.
			releases: "client-go:configmapsleases leasehold:leases", releaseOnCancel: true, unsafe: "short-wait,short-wait",
			sequence: "client-go-v0.27:configmapsleases leasehold:configmapsleases leasehold:leases",
		},
		{
			releases: "client-go-v0.26:leases leasehold:leases@60s", unsafe: "short-wait,short-wait",
			sequence: "client-go-v0.26:leases leasehold:leases leasehold:leases@1m/40s/2s",
		},
		{
			// The term lasts only half a second longer than the old standbys wait.
			releases: "client-go-v0.26:leases leasehold:leases@18.5s/13.5s", unsafe: "short-wait,short-wait",
			sequence: "client-go-v0.26:leases leasehold:leases leasehold:leases@18.5s/13.5s/2s",
		},
		{releases: "client-go-v0.26:leases client-go-v0.27:leases@16s/10s", unsafe: ",", sequence: "client-go-v0.26:leases client-go-v0.27:leases@16s/10s/2s"},
		{
			releases: "controller-runtime-v0.6 controller-runtime-v0.11 controller-runtime-v0.12", unsafe: ",separate-locks,,,separate-locks,",
			sequence: "controller-runtime-v0.6:configmaps controller-runtime-v0.11:configmapsleases controller-runtime-v0.12:leases",
		},
		{
			releases: "controller-runtime-v0.14 leasehold:leases@60s", unsafe: "short-wait,short-wait",
			sequence: "controller-runtime-v0.14:leases leasehold:leases leasehold:leases@1m/40s/2s",
		},
		{releases: "controller-runtime-v0.15 leasehold:leases@60s", unsafe: ",", sequence: "controller-runtime-v0.15:leases leasehold:leases@1m/40s/2s"},
		{releases: "client-go+gate:leases leasehold+gate:leases", unsafe: ",", flaw: "outstayed", sequence: "client-go-v0.38+gate:leases leasehold+gate:leases"},
		{
			releases: "client-go-v0.26:leases leasehold+gate:leases@5s/3.3s/1.1s/2m", unsafe: "ignored-stretch,ignored-stretch",
			sequence: "client-go-v0.26:leases leasehold:leases leasehold+gate:leases@5s/3.3s/1.1s/2m",
		},
		{
			// The longest term lasts only a second longer than the old standbys wait.
			releases: "client-go-v0.26:leases leasehold:leases@15s/10s/2s/20s", unsafe: "ignored-stretch,ignored-stretch",
			sequence: "client-go-v0.26:leases leasehold:leases leasehold:leases@15s/10s/2s/20s",
		},
		{
			releases: "client-go-v0.26:leases leasehold:leases@5s/3s/1s/15s", unsafe: ",",
			sequence: "client-go-v0.26:leases leasehold:leases@5s/3s/1s/15s",
		},
		{
			releases: "client-go-v0.27:leases leasehold:leases leasehold+gate:leases@5s/3s/1s/2m", unsafe: ",,,,,",
			sequence: "client-go-v0.27:leases leasehold+gate:leases@5s/3s/1s/2m",
		},
		{releases: "client-go-v0.27:leases leasehold:leases@60s", unsafe: ",", sequence: "client-go-v0.27:leases leasehold:leases@1m/40s/2s"},
	} {
		m, err := sim.Plan(t.Context(), strings.Fields(c.releases), sim.PlanOptions{ReleaseOnCancel: c.releaseOnCancel})
		require.NoError(t, err)
		var unsafe, flaws []string
		for _, move := range m.Moves {
			examples := move.Flaws
			if unsafe = append(unsafe, ""); move.Unsafe != nil {
				unsafe[len(unsafe)-1], examples = move.Unsafe.Cause, append(examples, *move.Unsafe)
			}
			for _, example := range examples {
				flaws = append(flaws, example.Cause)
				assert.False(t, runText(t, example.Scenario.String()).OK, "%s", example.Scenario)
			}
		}
		assert.Equal(t, c.unsafe, strings.Join(unsafe, ","), c.releases)
		assert.Equal(t, strings.Trim(c.unsafe, ",") == "", m.Safe, c.releases)
		assert.Equal(t, c.sequence, strings.Join(m.Sequence, " "))
		if c.flaw != "" {
			assert.Contains(t, flaws, c.flaw, c.releases)
		}
	}
}

func TestMeasure(t *testing.T) {
	t.Parallel()
	measure := func(e sim.Experiment) sim.Measurement {
		e.Duration = 2 * time.Hour
		m, err := e.Measure(t.Context())
		require.NoError(t, err)
		return m
	}
	healthy := measure(sim.Experiment{Release: "leasehold:leases", Candidates: 3})
	assert.InDelta(t, 0.5, healthy.RequestsPerSecond, 0.01)
	assert.InDelta(t, 1, healthy.Led, 0.001)

	outages := measure(sim.Experiment{Release: "leasehold:leases", Profile: sim.Profile{Outage: 30 * time.Second, OutageEvery: 10 * time.Minute}})
	assert.Equal(t, 144.0, outages.LossesPerDay)

	assert.Equal(t, outages.Losses, outages.Restarts)
	for _, release := range []string{"leasehold+gate:leases", "client-go+gate:leases"} {
		gated := measure(sim.Experiment{Release: release, Profile: sim.Profile{Outage: 30 * time.Second, OutageEvery: 10 * time.Minute}})
		assert.Equal(t, 144.0, gated.LossesPerDay, release)
		assert.Zero(t, gated.RestartsPerDay, release)
	}
	ousted := measure(sim.Experiment{Release: "client-go+gate:leases", Candidates: 3, Profile: sim.Profile{Errors: 0.6}})
	assert.True(t, 0 < ousted.Restarts && ousted.Restarts < ousted.Losses, "%+v", ousted)

	neverLeads := measure(sim.Experiment{Release: "client-go:leases", Tuned: true, Profile: sim.Profile{P50: 6 * time.Second}})
	assert.Zero(t, neverLeads.Led)

	spells := sim.Profile{SpellLatency: 8 * time.Second, Spell: time.Minute, SpellEvery: 10 * time.Minute}
	assert.Zero(t, measure(sim.Experiment{Release: "leasehold:leases", Profile: spells}).Losses)
	assert.Positive(t, measure(sim.Experiment{Release: "leasehold:leases", Profile: spells, BasicVerbs: true}).Losses)
}

func TestShortestLease(t *testing.T) {
	t.Parallel()
	// 21s/14s/2s has a window of 16s, of which up to a period has passed when an outage begins.
	e := sim.Experiment{Release: "leasehold:leases", Duration: 2 * time.Hour, Profile: sim.Profile{Outage: 13 * time.Second, OutageEvery: 5 * time.Minute}}
	m, found, err := e.ShortestLease(t.Context(), 1)
	require.NoError(t, err)
	assert.True(t, found)
	assert.InDelta(t, 21, time.Duration(m.LeaseDuration).Seconds(), 1)

	e.Release = m.Release
	failover, err := e.Failover(t.Context())
	require.NoError(t, err)
	assert.InDelta(t, time.Duration(m.LeaseDuration).Seconds()-1, time.Duration(failover.P50).Seconds(), 0.5)

	// One who never leads never loses.
	e.Profile = sim.Profile{Errors: 1}
	_, found, err = e.ShortestLease(t.Context(), 1)
	require.NoError(t, err)
	assert.False(t, found)
}

// Each of these once broke a rule.
func TestRegressions(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/regressions/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		s := load(t, file)
		tries := []*sim.Scenario{s}
		for seed := range uint64(30) {
			tries = append(tries, s.WithSeed(seed))
		}
		for _, try := range tries {
			r, err := try.Run(t.Context())
			require.NoError(t, err)
			assert.Empty(t, r.Violations, "%s, seed %d", file, r.Seed)
		}
	}
}
