package shards_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	leaselock "github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// comeAndGo takes the greatest table that two replicas can have through a join and a leave.
func comeAndGo(t *testing.T, newLock func() (election.Lock, error)) {
	c := newCrew(t, 20_000)
	join := func(identity string) *replica {
		lock, err := newLock()
		require.NoError(t, err)
		return c.start(lock, election.Config{Identity: identity}, untilCancelled)
	}
	await := func(want []int, replicas ...*replica) {
		require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, c.spread(replicas...)) }, time.Minute, 50*time.Millisecond)
	}
	a := join("a")
	await([]int{c.count}, a)
	b := join("b")
	await([]int{c.count / 2, c.count / 2}, a, b)
	a.stop()
	await([]int{0, c.count}, a, b)
	<-a.done
	assert.NoError(t, a.result)
}

func TestGroupOnEtcd(t *testing.T) {
	testenv.NeedsServers(t)
	cluster, err := testenv.StartEtcd(testenv.EtcdOptions{})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	comeAndGo(t, func() (election.Lock, error) { return etcd.New(cluster.Config(), "billing") })
}

func TestGroupOnKubernetesWithARoleThatNamesItsSeats(t *testing.T) {
	testenv.NeedsServers(t)
	server, err := testenv.StartKube(testenv.KubeOptions{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	namespace, err := server.Namespace()
	require.NoError(t, err)
	user, err := server.User(namespace, testenv.Rules{"leases": testenv.AllVerbs, "configmaps": testenv.AllVerbs}, "billing", "billing.seat-1", "billing.seat-2")
	require.NoError(t, err)
	t.Run("Lease", func(t *testing.T) {
		comeAndGo(t, func() (election.Lock, error) { return leaselock.New(user.Config(), namespace, "billing") })
	})
	t.Run("ConfigMap", func(t *testing.T) {
		comeAndGo(t, func() (election.Lock, error) { return configmap.New(user.Config(), namespace, "billing") })
	})
}
