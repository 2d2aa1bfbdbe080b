package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

// rollback has concurrency start at 30s, beside a leader of the given release.
func rollback(release, events string, seed int) string {
	return fmt.Sprintf(`{seed: %d, duration: 4m, events: [%s], pods: [
		{name: new, replicas: 1, release: '%s'}, {name: old, replicas: 2, release: 'concurrency:etcd', start: 30s}]}`, seed, events, release)
}

func TestConcurrencyWaitsForLeasehold(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"leasehold:etcd", "leasehold+gate:etcd", "leasehold:etcd@5s///1m", "leasehold:leases+etcd"} {
		for _, fault := range []string{"partition", "fail", "lose-requests", "crash, for: 3m", "pause, for: 2m"} {
			for seed := range 8 {
				text := rollback(release, fmt.Sprintf("{at: %ds, who: new, do: %s}", 28+seed, fault), seed+1)
				r := runText(t, text)
				require.Empty(t, r.Overlaps, text)
				require.Empty(t, r.Violations, text)
				require.True(t, strings.HasPrefix(r.Terms[len(r.Terms)-1].Pod, "old"), text)
			}
		}
	}
}

func TestSightOfARenewalGivesNoTermBeyondTheGuard(t *testing.T) {
	t.Parallel()
	for seed := range 100 {
		text := rollback("leasehold:etcd@4s", "{at: 31s, who: new, do: lose-requests, share: 60%, for: 20s, every: 30s}", seed+1)
		require.Empty(t, runText(t, text).Overlaps, text)
	}
}

func TestConcurrencyFollowsAReleaseAtOnce(t *testing.T) {
	t.Parallel()
	job := runText(t, rollback("leasehold:etcd", "{at: 2m, do: restart, who: new}", 1)).Jobs[0]
	assert.Zero(t, job.Losses)
	assert.Less(t, time.Duration(job.LongestGap), 200*time.Millisecond)
}

func TestConcurrencyOvertakesALeaderWithoutTheGuard(t *testing.T) {
	t.Parallel()
	r := runText(t, rollback("leasehold:etcd", "{do: deny, verbs: [guard]}, {at: 29s, do: partition, who: new}", 1))
	assert.Equal(t, "unguarded", causes(r))
}

func TestPlanCoversTheWayFromConcurrencyAndBack(t *testing.T) {
	t.Parallel()
	for release, safe := range map[string]bool{"leasehold:etcd": true, "leasehold+gate:etcd@5s///2m": true, "leasehold+shards=4:etcd": false, "leasehold:leases": false} {
		m, err := sim.Plan(t.Context(), []string{"concurrency:etcd", release}, sim.PlanOptions{})
		require.NoError(t, err)
		assert.Equal(t, safe, m.Safe, release)
	}
	for _, release := range []string{"concurrency:leases", "concurrency+gate:etcd", "concurrency:etcd@15s///1m"} {
		_, err := sim.Plan(t.Context(), []string{release, "leasehold:etcd"}, sim.PlanOptions{})
		assert.ErrorContains(t, err, "write it like concurrency:etcd")
	}
}
