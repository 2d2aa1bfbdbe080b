package sim_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
	"github.com/leasehold/leasehold/test/rig/plant"
)

// plantedSeeds is how many seeds Explore gets to find each bug.
const plantedSeeds = 10_000

// sparesSafety has the rules that are broken by the bugs which may give no second worker.
var sparesSafety = map[string]string{
	"rely-on-a-silent-watch": "recovery", "table-token-from-the-clock": "recovery token-order", "keep-the-surplus": "balance",
	"yield-to-any-request": "handover", "equals-outrank": "handover", "priority-never-asks": "handover", "ineligible-keeps-its-claim": "handover",
	"change-the-count-under-the-work": "recovery one-leader",
}

type found struct {
	Seed      string
	Scenario  string
	Violation struct{ Rule string }
}

func exploreWith(t *testing.T, binary, bug string, shards bool) *found {
	cmd := exec.CommandContext(t.Context(), binary, "-seeds", fmt.Sprint(plantedSeeds), fmt.Sprint("-shards=", shards))
	cmd.Env, cmd.Stderr = append(os.Environ(), plant.Variable+"="+bug), t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	var failure *found
	require.NoError(t, json.Unmarshal(output, &failure))
	return failure
}

func TestExploreFindsPlantedBugs(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it builds the simulator anew")
	}
	binary := plant.Build(t, "build", "./testdata/planted")
	t.Run("none", func(t *testing.T) {
		assert.Nil(t, exploreWith(t, binary, "", false))
	})
	for _, b := range plant.Bugs {
		if b.FoundBy&(plant.Explore|plant.ExploreShards) == 0 {
			continue
		}
		t.Run(b.Name, func(t *testing.T) {
			failure := exploreWith(t, binary, b.Name, b.FoundBy&plant.ExploreShards != 0)
			require.NotNil(t, failure, "not found in %d seeds", plantedSeeds)
			t.Logf("found at seed %s:\n%s", failure.Seed, failure.Scenario)
			assert.Contains(t, cmp.Or(sparesSafety[b.Name], "one-leader token-order"), failure.Violation.Rule)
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
