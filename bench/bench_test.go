package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/report"
)

var servers measure.Servers

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

const tiny = "-timings 2s/1400ms/200ms -profile healthy -profile p50=10ms,p99=50ms,hang=1%,fail=1% -profile p50=100ms,for=500ms,every=1s " +
	"-duration 1s -sweep 100ms -elections 1 -trials 1 -candidates 3 -handovers 2 -locks 2 -simulated 1m -others 50 " +
	"-contenders lease/leasehold,lease/client-go-tuned,etcd"

// runTiny returns what a later run with -keep would read.
func runTiny(t *testing.T, flags string) (results *report.Results, dir, printed string) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs servers, or builds programs")
	}
	dir = t.TempDir()
	o, err := parseOptions(append(strings.Fields(tiny+" "+flags), "-out", dir), io.Discard)
	require.NoError(t, err)
	var stdout strings.Builder
	require.NoError(t, run(t.Context(), o, &servers, nil, &stdout, io.Discard))
	o.keep = true
	results, err = o.earlierResults()
	require.NoError(t, err)
	assert.Equal(t, stdout.String(), results.Markdown(), "results.json lacks something that the tables show")
	assert.NotRegexp(t, `NaN|Inf|%!`, stdout.String())
	return results, dir, stdout.String()
}

func assertPlot(t *testing.T, dir, printed, name string) {
	t.Helper()
	assert.Contains(t, printed, "(img/"+name+")")
	svg, err := os.ReadFile(filepath.Join(dir, "img", name))
	require.NoError(t, err)
	var root struct{ XMLName xml.Name }
	require.NoError(t, xml.Unmarshal(svg, &root))
	assert.Equal(t, "svg", root.XMLName.Local)
}

func TestUnderLatency(t *testing.T) {
	t.Parallel()
	results, dir, printed := runTiny(t, "-sections latency,sweep -contenders lease/leasehold,lease/client-go-tuned,etcd,multi")
	assert.Len(t, results.Latency.Figures, 3*8)
	for _, cell := range results.Latency.Figures {
		assert.Positive(t, cell.Watched, cell.Contender)
	}
	renewals := 0
	for _, cell := range results.Sweep.Figures {
		if renewals += cell.Renewals.N; cell.Renewals.N > 0 {
			assert.GreaterOrEqual(t, cell.Renewals.P99, cell.Profile.P50.Seconds(), "the relay didn't delay %s", cell.Contender)
		}
	}
	assert.Positive(t, renewals)
	assertPlot(t, dir, printed, "slow-replies.svg")
}

func TestEvents(t *testing.T) {
	t.Parallel()
	results, _, _ := runTiny(t, "-sections events")
	require.Len(t, results.Events.Figures, 4)
	for _, gaps := range results.Events.Figures {
		for _, event := range []measure.Event{measure.Handover, measure.Crash, measure.Restart, measure.Recovery} {
			assert.Equal(t, 1, gaps.After[event].N, "%s: %s", gaps.Contender, event)
		}
	}
}

func TestTheGate(t *testing.T) {
	t.Parallel()
	results, _, _ := runTiny(t, "-sections outages,failover,gate,steps -outages 3s -outage-trials 1 -steps 10ms -contenders lease/leasehold-gated,client-go-v0.38")
	require.Len(t, results.Outages.Figures, 2*2)
	for _, cell := range results.Outages.Figures {
		assert.Equal(t, 1, cell.Resumed.N, cell.Contender)
		assert.Positive(t, cell.Resumed.P50, "the outage didn't end the term of %s", cell.Contender)
	}
	require.Len(t, results.Failover.Figures, 2)
	for _, gaps := range results.Failover.Figures {
		assert.Positive(t, gaps.After[measure.Crash].P50, gaps.Contender)
		assert.Positive(t, gaps.RequestsPerSecond, gaps.Contender)
	}
	assert.Len(t, results.Gate.Figures, 3*2)
	assert.Len(t, results.Steps.Figures, 2)
}

func TestScale(t *testing.T) {
	t.Parallel()
	results, _, _ := runTiny(t, "-sections candidates,locks")
	require.Len(t, results.Candidates.Figures, 4)
	for _, cost := range results.Candidates.Figures {
		assert.Equal(t, 2, cost.Handovers.N, cost.Contender)
		assert.Positive(t, cost.WritesPerHandover, cost.Contender)
	}
	require.Len(t, results.Locks.Figures, 4)
	for _, cost := range results.Locks.Figures {
		assert.Greater(t, cost.Goroutines, cost.Size, cost.Contender)
	}
}

func TestTransfers(t *testing.T) {
	t.Parallel()
	// On a busy machine a tiny lease could lapse, which fails a transfer.
	results, _, _ := runTiny(t, "-sections transfers -timings 15s/10s/2s")
	require.Len(t, results.Transfers.Figures, 2)
	for _, transfers := range results.Transfers.Figures {
		assert.Positive(t, transfers.Named.P50, transfers.Contender)
		assert.Positive(t, transfers.Any.P50, transfers.Contender)
	}
}

func TestAFewLeasesAmongOthers(t *testing.T) {
	t.Parallel()
	results, _, _ := runTiny(t, "-sections namespace")
	require.Len(t, results.Namespace.Figures, 2)
	for _, traffic := range results.Namespace.Figures {
		if runtime.GOOS == "linux" {
			assert.Positive(t, traffic.Alone, traffic.Contender)
			assert.Positive(t, traffic.Crowded, traffic.Contender)
		}
	}
}

func TestShards(t *testing.T) {
	t.Parallel()
	results, _, _ := runTiny(t, "-sections shards -shards 6 -peer-shards 2 -replicas 2")
	require.Len(t, results.Shards.Figures, 4)
	for _, s := range results.Shards.Figures {
		assert.Positive(t, s.Most, s.Contender)
		if !s.Contender.Ours() {
			continue
		}
		assert.Positive(t, s.RequestsPerSecond, s.Contender)
		assert.Positive(t, s.PlainRequestsPerSecond, s.Contender)
		for _, change := range []measure.Change{s.Join, s.Leave, s.SlowLeave, s.Kill, s.Crash, s.Partition} {
			assert.Positive(t, change.Gap.P50, s.Contender)
			assert.GreaterOrEqual(t, change.Gap.N, change.Needed, s.Contender)
		}
		assert.Equal(t, 1, s.Outage.Balanced.N, s.Contender)
	}
}

func TestWithoutServers(t *testing.T) {
	t.Parallel()
	results, dir, printed := runTiny(t, "-sections simulator,footprint")
	assert.Len(t, results.Simulator.Figures, 3*3)
	assertPlot(t, dir, printed, "frontier.svg")
	footprint := results.Footprint.Figures
	assert.Less(t, footprint.Leasehold.Bytes, footprint.ClientGo.Bytes/2)
	assert.Zero(t, footprint.Valid.Allocations)
}

func TestBadOptions(t *testing.T) {
	for args, want := range map[string]string{
		"-sections latncy":     `"latncy" is not a section; choose from footprint`,
		"-contenders zk":       `"zk" names no contender`,
		"-timings 15":          `write "15s"`,
		"-timings 10s/20s":     "must be shorter than LeaseDuration",
		"-timings 900ms":       "can't store a lease under 1s",
		"-profile p50=1s,p9=2": "no such setting",
		"-elections 0":         "from 1 to 10000",
		"-candidates 3,1":      "from 2 to 10000",
		"-duration 0s":         "too short",
		"latency":              "is not a flag",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestKeepNeedsAnEarlierRun(t *testing.T) {
	o, err := parseOptions([]string{"-keep", "-out", t.TempDir()}, io.Discard)
	require.NoError(t, err)
	assert.ErrorContains(t, run(t.Context(), o, &servers, nil, io.Discard, io.Discard), "-keep needs the results.json of an earlier run")
}

func TestPublishingSomeSectionsKeepsTheOthers(t *testing.T) {
	args := strings.Fields("-sections simulator -profile healthy -simulated 1m -publish -out " + t.TempDir())
	o, err := parseOptions(args, io.Discard)
	require.NoError(t, err)
	o.published = t.TempDir()
	require.ErrorContains(t, run(t.Context(), o, &servers, args, io.Discard, io.Discard), "needs the published figures of the others")

	require.NoError(t, writeAll(&report.Results{
		Speed:     &report.Section[measure.Speed]{Figures: measure.Speed{Simulator: 500, ClientGo: 100}},
		Simulator: &report.Section[[]*measure.Simulation]{Conditions: report.Conditions{Command: "the old command"}},
	}, o.published, "REPORT.md"))
	require.NoError(t, run(t.Context(), o, &servers, args, io.Discard, io.Discard))
	page, err := os.ReadFile(filepath.Join(o.published, "REPORT.md"))
	require.NoError(t, err)
	assert.Contains(t, string(page), "| 5 × client-go under synctest | – | 4 × | met |")
	assert.Contains(t, string(page), `make bench ARGS="-sections simulator -profile healthy -simulated 1m -publish"`)
	assert.NotContains(t, string(page), "the old command")
}

func TestFlagsChangeTheQuickPlan(t *testing.T) {
	o, err := parseOptions(strings.Fields("-trials 7 -quick -profile healthy"), io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 7, o.Trials)
	assert.Equal(t, 1, o.Elections)
	assert.Len(t, o.Profiles, 1)
}

func TestOnlySleepingSectionsShareTheMachine(t *testing.T) {
	o, err := parseOptions(strings.Fields("-sections locks,latency,gate,steps"), io.Discard)
	require.NoError(t, err)
	stages := o.stages()
	require.Len(t, stages, 2)
	assert.Equal(t, "locks", stages[0][alone][0].name)
	assert.Len(t, stages[1][weatherLane], 2)
	assert.Len(t, stages[1][stepLane], 1)
}
