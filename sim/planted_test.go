package sim_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

// plantedSeeds is how many seeds Explore gets to find each bug.
const plantedSeeds = 10_000

// bug is a change to the source of internal/machine. In its replacement, $0 is
// the anchor and BUG is true while the bug is switched on.
type bug struct{ name, breaks, anchor, replacement string }

var bugs = []bug{
	{"count from the reply", "one-leader",
		"h.confirmed = w.sent", "$0; if BUG { h.confirmed = m.now.Mono }"},
	{"let any sight confirm the newest write", "one-leader",
		"if w.seq == seq {", "$0 if BUG { w = h.writes[len(h.writes)-1] };"},
	{"revive a lapsed term", "token-order",
		"now.Mono >= out.Deadline", "$0 && (!BUG || event.Kind == Wake)"},
	{"keep no stop margin", "one-leader",
		"m.manners.takeAt = Never\n\tfor i := range m.members {", "if BUG { m.window = cfg.LeaseDuration }; $0"},
	{"release before the work returns", "one-leader",
		"m.notify(Notice{Kind: Draining, Token: m.term.token})", "$0; if BUG { m.workReturned() }"},
	{"trust the identity", "one-leader",
		"strings.HasPrefix(mb.seen.Holder, m.holderPrefix)", "$0 || BUG && mb.seen.Identity() == m.cfg.Identity"},
	{"take tokens from the clock alone", "token-order",
		"m.lastToken = token", "if BUG { token = uint64(m.now.Wall.UnixMicro()); for i := range m.members { m.members[i].floor = 0 } }; $0"},
	{"wait only for its own duration", "one-leader",
		"func (m *Machine) fullWait(o *driver.Observation) time.Duration {", "$0 if BUG { return m.cfg.LeaseDuration };"},
	{"compare the stored time with the clock", "one-leader",
		"mb.unchangedSince = m.now.Mono", "$0; if BUG && next.State == driver.Held { mb.unchangedSince -= m.now.Wall.Sub(next.Renewed) }"},
	{"let a renewal leave the wait running", "one-leader",
		"mb.unchangedSince = m.now.Mono", "if !BUG || prev == nil || prev.Holder != next.Holder { $0 }"},
	{"wait while etcd vouches for the holder", "one-leader",
		"case seen.Alive:", "case seen.Alive && !BUG:"},
	{"take a living process for dead", "one-leader",
		"mb.proof = proof", "$0; if BUG && proof == Living { mb.proof = Dead }"},
	{"overlook a deletion that it saw", "one-leader",
		"m.checkTampering(mb, prev, rewound)", "if !BUG || next.State != driver.Absent { $0 }"},
	{"take a missing record for a new one", "one-leader",
		"m.noteFounding(mb)", "if !BUG { $0 }"},
	{"take any history for an empty one", "one-leader",
		"case err == nil && !past.Used:", "case err == nil && (BUG || !past.Used):"},
	{"work while an earlier holder may", "one-leader",
		"!mb.hold.held || !m.due(mb.trustedAt())", "!mb.hold.held || !BUG && !m.due(mb.trustedAt())"},
	{"release while an earlier holder may work", "one-leader",
		"if !m.due(mb.trustedAt()) ||", "if !BUG && !m.due(mb.trustedAt()) ||"},
	{"overlook a restore", "one-leader",
		"cause = Rewound", "$0; if BUG { return }"},
	{"confirm on one member", "one-leader",
		"m.out.Deadline = m.deadlineOf(mb)", "$0; for i := range m.members { if BUG { m.out.Deadline = max(m.out.Deadline, m.deadlineOf(&m.members[i])) } }"},
	{"rely on a silent watch", "recovery",
		"case mb.watch.live() &&", "case BUG && mb.watch.live(): return Never; $0"},
}

// buildWithBugs compiles Explore over a copy of the machine that has every bug,
// each behind the environment variable BUG. The shipping source stays as it is.
func buildWithBugs(t *testing.T) string {
	dir := t.TempDir()
	machine, err := filepath.Abs("../internal/machine")
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(machine, "*.go"))
	require.NoError(t, err)
	sources := map[string]string{
		filepath.Join(machine, "planted.go"): "package machine\nimport \"os\"\nvar planted = os.Getenv(\"BUG\")\n",
	}
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			sources[file] = string(data)
		}
	}
	for _, b := range bugs {
		replacement := strings.NewReplacer("$0", b.anchor, "BUG", fmt.Sprintf("(planted == %q)", b.name)).Replace(b.replacement)
		found := 0
		for file, source := range sources {
			found += strings.Count(source, b.anchor)
			sources[file] = strings.Replace(source, b.anchor, replacement, 1)
		}
		require.Equal(t, 1, found, "the bug %q needs exactly one %q in internal/machine; move its anchor", b.name, b.anchor)
	}

	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for file, source := range sources {
		overlay.Replace[file] = filepath.Join(dir, filepath.Base(file))
		require.NoError(t, os.WriteFile(overlay.Replace[file], []byte(source), 0o600))
	}
	data, err := json.Marshal(overlay)
	require.NoError(t, err)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "planted.exe")
	require.NoError(t, os.WriteFile(list, data, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-overlay", list, "-o", binary, "./testdata/planted").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

type found struct {
	Seed      string
	Scenario  string
	Violation struct{ Rule string }
}

func exploreWith(t *testing.T, binary, bug string) *found {
	cmd := exec.CommandContext(t.Context(), binary, "-seeds", fmt.Sprint(plantedSeeds))
	cmd.Env, cmd.Stderr = append(os.Environ(), "BUG="+bug), t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	var failure *found
	require.NoError(t, json.Unmarshal(output, &failure))
	return failure
}

func TestExploreFindsPlantedBugs(t *testing.T) {
	t.Parallel()
	binary := buildWithBugs(t)
	t.Run("none", func(t *testing.T) {
		assert.Nil(t, exploreWith(t, binary, ""))
	})
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			failure := exploreWith(t, binary, b.name)
			require.NotNil(t, failure, "not found in %d seeds", plantedSeeds)
			t.Logf("found at seed %s:\n%s", failure.Seed, failure.Scenario)
			if b.breaks == "recovery" {
				assert.Equal(t, b.breaks, failure.Violation.Rule)
			} else {
				// A second leader often shows first as a token out of order.
				assert.Contains(t, []string{b.breaks, "token-order"}, failure.Violation.Rule)
			}
			assert.LessOrEqual(t, strings.Count(failure.Scenario, "do: "), 5, "events left after shrinking")

			// The file replays, and it is the bug that it shows.
			s, err := sim.Read("shrunk", strings.NewReader(failure.Scenario))
			require.NoError(t, err)
			result, err := s.Run(t.Context())
			require.NoError(t, err)
			assert.Empty(t, result.Violations)
		})
	}
}
