package safety

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/test/rig/plant"
)

var wide = flag.Bool("wide", false, "search the wide bounds too, which takes minutes")

// Durations are in steps of the search's clock. Each has a stop margin of one.
var (
	short = timing.Timings{LeaseDuration: 2, RenewDeadline: 1}
	usual = timing.Timings{LeaseDuration: 3, RenewDeadline: 2}

	stretchy = timing.Timings{LeaseDuration: 2, RenewDeadline: 1, MaxLeaseDuration: 6}

	two   = []timing.Timings{short, short}
	mixed = []timing.Timings{usual, short}
	three = []timing.Timings{short, short, short}
)

var narrowBounds = []bounds{
	{name: "two leases", leases: mixed, budget: budget{writes: 4, claims: 2}, shows: []string{
		"count-from-the-reply", "any-sight-confirms-the-newest", "revive-a-lapsed-term", "no-stop-margin", "claim-under-the-work",
		"release-under-the-work", "any-holder-is-us", "token-from-the-clock", "wait-own-duration", "renewal-leaves-the-wait-running",
	}},
	{name: "three candidates", leases: three, budget: budget{writes: 3, claims: 3}},
	{name: "etcd", leases: mixed, budget: budget{writes: 3, claims: 1}, led: true, etcd: true, shows: []string{"wait-while-vouched-for"}},
	{name: "a crash", leases: two, budget: budget{writes: 3, claims: 3, crashes: 1}, shows: []string{"proof-of-another-holder"}},
	{name: "two stores", leases: mixed, budget: budget{writes: 3, claims: 1}, led: true, stores: 2, partial: true, shows: []string{"confirm-on-one-store"}},
	{name: "a stretch", leases: []timing.Timings{stretchy, short}, budget: budget{writes: 3, claims: 1}, led: true, shows: []string{
		"late-write-shortens-the-lease", "shrink-under-the-deadline", "window-of-the-maximum",
	}},
	{name: "a stretch and a deletion", leases: []timing.Timings{stretchy, stretchy}, budget: budget{writes: 2, claims: 1, deletions: 1}, led: true, cutOff: true, shows: []string{
		"overlook-a-missed-stretch",
	}},
	{name: "a return to the lock", leases: two, budget: budget{writes: 3, claims: 2}, led: true, shows: []string{"unbroken-by-others"}},
	{name: "a deletion", leases: two, budget: budget{writes: 3, claims: 2, deletions: 1}, led: true, cutOff: true, shows: []string{
		"missing-record-is-new", "any-history-vouches", "work-while-distrusted", "release-while-distrusted",
	}},
}

var wideBounds = []bounds{
	{name: "wide, two leases", leases: mixed, budget: budget{writes: 5, claims: 2}},
	{name: "wide, three candidates", leases: three, budget: budget{writes: 4, claims: 3}},
	{name: "wide, two stores", leases: two, budget: budget{writes: 3, claims: 1}, led: true, stores: 2},
	{name: "wide, a stretch", leases: []timing.Timings{stretchy, short}, budget: budget{writes: 4, claims: 1}, led: true},
}

const searchVariable = "LEASEHOLD_SEARCH"

// TestMain turns into the search when it is asked to. That program is built with the
// planted bugs, and without the race detector.
func TestMain(m *testing.M) {
	name := os.Getenv(searchVariable)
	for _, b := range slices.Concat(narrowBounds, wideBounds) {
		if b.name == name {
			debug.SetGCPercent(200)
			began := time.Now()
			states, story := b.run()
			fmt.Printf("%s: %d states in %s\n%s", b.name, states, time.Since(began).Round(time.Millisecond), story)
			if story != "" {
				os.Exit(violated)
			}
			return
		}
	}
	m.Run()
}

const violated = 3

func searchWith(t *testing.T, program string, b bounds, bug string) (found bool) {
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = append(os.Environ(), searchVariable+"="+b.name, plant.Variable+"="+bug)
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); cmd.ProcessState.ExitCode() == violated {
		return true
	}
	require.NoError(t, err)
	return false
}

func TestEveryInterleaving(t *testing.T) {
	if testing.Short() {
		_, story := narrowBounds[0].run()
		require.Empty(t, story)
		return
	}
	program, all := plant.Build(t, "test", "-c", "."), narrowBounds
	if *wide {
		all = slices.Concat(all, wideBounds)
	}
	for _, b := range all {
		t.Run(b.name, func(t *testing.T) { require.False(t, searchWith(t, program, b, "")) })
	}
	for _, bug := range plant.Bugs {
		if bug.FoundBy&plant.Exhaustive != 0 {
			t.Run(bug.Name, func(t *testing.T) {
				i := slices.IndexFunc(narrowBounds, func(b bounds) bool { return slices.Contains(b.shows, bug.Name) })
				require.GreaterOrEqual(t, i, 0, "no bounds are meant to show it")
				require.True(t, searchWith(t, program, narrowBounds[i], bug.Name))
			})
		}
	}
}
