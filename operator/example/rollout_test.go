package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// busy keeps a replica reconciling all the time, so that any second one shows.
var busy = []string{"-work=20ms", "-resync=1ms"}

// sideBySide is how long two releases run together, which is time enough to take a free lock.
const sideBySide = 700 * time.Millisecond

func TestRolloutsKeepOneReconciler(t *testing.T) {
	t.Parallel()
	for name, releases := range map[string][]string{
		"from stock and back":        {"-mode=stock", "-mode=elected", "-mode=gated", "-mode=stock -tuned"},
		"from configmaps to a Lease": {"-lock=configmaps", "-lock=configmapsleases", "-lock=leases", "-mode=stock"},
		"to shards and back":         {"-mode=gated", "-mode=sharded", "-mode=stock -tuned", "-mode=sharded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newSite(t, kube).deploy(t, busy...)
			old := d.start(oldest, strings.Fields(releases[0])...)
			d.awaitWork(old)
			for i, release := range releases[1:] {
				next := d.start([]string{newest, oldest}[i%2], strings.Fields(release)...)
				time.Sleep(sideBySide)
				d.stop(old)
				if releases[i] == "-mode=sharded" {
					// The group's table outlasts its replicas.
					require.NoError(t, kube.Do(http.MethodDelete, testenv.Path("leases", d.namespace, "example"), nil, nil))
				}
				d.awaitWork(next)
				old = next
			}
			require.NoError(t, d.check(strings.Contains(name, "shards")))
		})
	}
}

func TestCheckerSeesARolloutThatSkipsBothLocks(t *testing.T) {
	t.Parallel()
	d := newSite(t, kube).deploy(t, busy...)
	d.start(oldest, "-lock=configmaps")
	d.start(oldest, "-lock=leases")
	for _, sharded := range []bool{false, true} {
		require.Eventually(t, func() bool { return d.check(sharded) != nil }, patience, 50*time.Millisecond)
	}
	require.ErrorIs(t, d.check(false), history.ErrOverlap)
}

func TestShardedReplicasShareTheObjectsThroughKillsAndARollout(t *testing.T) {
	t.Parallel()
	d := newSite(t, kube).deploy(t, append([]string{"-mode=sharded"}, busy...)...)
	replicas := make([]*replica, 4)
	for i := range replicas {
		replicas[i] = d.start(oldest)
	}
	d.awaitWork(replicas...)
	for i := range 2 {
		d.kill(replicas[i])
		d.awaitAll(d.objects, now())
		replicas[i] = d.start(oldest)
		d.awaitWork(replicas...)
	}
	for i, old := range replicas {
		replicas[i] = d.start(newest)
		d.awaitWork(replicas[i])
		d.stop(old)
	}
	since := now()
	require.NoError(t, d.create("new", ""))
	d.awaitAll(d.objects+1, since)
	require.NoError(t, d.check(true))
}
