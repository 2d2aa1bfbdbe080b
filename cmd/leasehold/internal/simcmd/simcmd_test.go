package simcmd

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

// execute returns the output, or the error's text, and the exit status.
func execute(t *testing.T, stdin string, args ...string) (string, int) {
	var out strings.Builder
	cmd := New()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	if fault, ok := errors.AsType[faultFound](err); ok {
		return out.String(), fault.ExitCode()
	} else if err != nil {
		return err.Error(), 2
	}
	return out.String(), 0
}

func TestOutputAndStatus(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		shows  string
	}{
		{"list", 0, "staged-migration"},
		{"run staged-migration", 0, "ONE LEADER"},
		{"run configmaps-to-leases --seed 3", 1, "(seed 3)"},
		{"run relaxed-timings -o json", 1, `"cause": "short-wait"`},
		{"plan leasehold:leases leasehold:leases+etcd", 0, "SAFE: no move"},
		{"plan client-go:configmaps leasehold:leases", 1, "leasehold:configmapsleases  (a release to add)"},
		{"plan controller-runtime-v0.14 leasehold:leases@5s///2m", 1, "client-go up to v0.26 ignores the stored duration"},
		{"explore --seeds 20 --seed 5", 0, "No violation in seeds 5 to 24."},
		{"tune --hang-rate 100% --simulate 1h", 1, "none up to 16m"},

		{"rn", 2, `did you mean "run"?`},
		{"run", 2, "name one scenario"},
		{"run staged-migraton", 2, `did you mean "staged-migration"?`},
		{"run missing.yaml", 2, "missing.yaml"},
		{"run staged-migration -o yaml", 2, "use text or json"},
		{"plan leasehold:leases", 2, "2 to 12 releases"},
		{"plan leasehold:leases leasehold:leases@15", 2, `write "15s"`},
		{"plan leasehold:leases@24h leasehold:leases", 2, "too much to simulate"},
		{"explore --seeds 0", 2, "1 or more"},
		{"tune --p50 500", 2, `write "500s"`},
		{"tune --p50 2s --p99 1s", 2, "below p50"},
		{"tune --error-rate 5", 2, `write "5%"`},
		{"tune --losses 0", 2, "above 0"},
		{"tune --outage 2h", 2, "must be shorter"},
	} {
		out, status := execute(t, "", strings.Fields(c.args)...)
		assert.Equal(t, c.status, status, c.args)
		assert.Contains(t, out, c.shows, c.args)
		if strings.HasSuffix(c.args, "json") {
			assert.True(t, json.Valid([]byte(out)), c.args)
		}
	}
}

func TestAListedScenarioRunsFromStandardInput(t *testing.T) {
	text, _ := execute(t, "", "list", "skipped-release")
	piped, status := execute(t, text, "run", "-")
	builtin, _ := execute(t, "", "run", "skipped-release")
	assert.Equal(t, 1, status)
	assert.Equal(t, builtin, strings.Replace(piped, "stdin", "skipped-release", 1))
}

func TestPlansExamplesReplayAndAreNeverOverwrittenByAPage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	execute(t, "", "plan", "client-go:configmaps", "leasehold:leases", "--out", dir)
	example, page := filepath.Join(dir, "1-to-2-separate-locks.yaml"), filepath.Join(dir, "page.html")

	out, status := execute(t, "", "run", example, "--html", example)
	assert.Equal(t, 2, status)
	assert.Contains(t, out, "would overwrite the scenario")

	_, status = execute(t, "", "run", example, "--html", page)
	assert.Equal(t, 1, status)
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "TWO LEADERS")
}

func TestTuneComparesTheLibraries(t *testing.T) {
	out, status := execute(t, "", "tune", "--p50", "500ms", "--p99", "8s", "--losses", "50", "--simulate", "1h")
	assert.Equal(t, 0, status)
	assert.Regexp(t, `leasehold +15s/10s/2s +0\.00 `, out)
	assert.Regexp(t, `client-go +15s/10s/2s +[1-9]\d+\.`, out)
}

func TestTunesAdviceHoldsWhenSlownessComesInSpells(t *testing.T) {
	out, _ := execute(t, "", "tune", "--p50", "500ms", "--p99", "8s", "--losses", "10", "--simulate", "6h", "-o", "json")
	var advised []struct{ Shortest struct{ Release string } }
	require.NoError(t, json.Unmarshal([]byte(out), &advised))
	fixed, stretching := advised[0].Shortest.Release, advised[3].Shortest.Release
	assert.Regexp(t, `^leasehold:leases@1\ds/`, fixed, "longer than the p99, and not by far")
	assert.Regexp(t, `^leasehold\+gate:leases@\ds/.*/2m$`, stretching)

	for _, spell := range []time.Duration{6 * time.Second, 20 * time.Second, 3 * time.Minute} {
		for release, candidates := range map[string]int{fixed: 1, stretching: 3} {
			m, err := sim.Experiment{Release: release, Candidates: candidates, Profile: sim.Profile{
				P50: 500 * time.Millisecond, SpellLatency: 7500 * time.Millisecond, Spell: spell, SpellEvery: 100 * spell,
			}}.Measure(t.Context())
			require.NoError(t, err)
			assert.LessOrEqual(t, m.RestartsPerDay, 10.0, "%s, in spells of %s", release, spell)
			assert.Greater(t, m.Led, 0.985, "%s, in spells of %s", release, spell)
		}
	}
}

func TestAFailureComesWithItsReplayCommand(t *testing.T) {
	s, err := sim.Load("skipped-release")
	require.NoError(t, err)
	var out strings.Builder
	writeExplored(&out, explored{File: "it's here.yaml", Failure: &sim.Failure{Seed: 9, Scenario: s, Violation: sim.Violation{Rule: "one-leader"}}})
	assert.Contains(t, out.String(), "Seed 9 breaks the rule one-leader")
	assert.Contains(t, out.String(), `leasehold sim run --trace 'it'\''s here.yaml'`)
}
