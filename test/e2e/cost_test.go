package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

const steadySpell = 8 * time.Second

// Costs are those of a healthy store, so this doesn't run beside the other tests.
func TestSteadyCost(t *testing.T) {
	t.Run("no etcd revisions", steadyLeaderAddsNoEtcdRevisions)
	for _, r := range []release{leasehold(worker.Lease), leasehold(worker.ConfigMap), bothLocks} {
		t.Run(r.String(), func(t *testing.T) {
			s := newScene(t, worker.DefaultTimings)
			leaderConfig, standbyConfig := s.config(r), s.config(r)
			leaderRequests, standbyRequests := s.viaRequestRelay(&leaderConfig), s.viaRequestRelay(&standbyConfig)
			leader := s.startWith(fleet.Leasehold, leaderConfig)
			s.awaitWork(leader)
			s.awaitLog(s.startWith(fleet.Leasehold, standbyConfig), leader.Name)
			time.Sleep(2 * s.timings.RetryPeriod)

			began := time.Now()
			leaderBefore, standbyBefore := leaderRequests.Counts(), standbyRequests.Counts()
			time.Sleep(steadySpell)
			leaderAfter, standbyAfter := leaderRequests.Counts(), standbyRequests.Counts()
			periods := int(time.Since(began) / s.timings.RetryPeriod)

			assert.Equal(t, standbyBefore, standbyAfter, "the standby sent requests")
			renewals := leaderAfter["update"] - leaderBefore["update"]
			assert.Positive(t, renewals)
			assert.LessOrEqual(t, renewals, (periods+1)*len(r.kinds))
			leaderAfter["update"] = leaderBefore["update"]
			assert.Equal(t, leaderBefore, leaderAfter, "the leader sent more than its renewals")
		})
	}
}

func steadyLeaderAddsNoEtcdRevisions(t *testing.T) {
	s := newScene(t, worker.DefaultTimings)
	var err error
	s.etcd, err = testenv.StartEtcd(testenv.EtcdOptions{})
	require.NoError(t, err)
	t.Cleanup(s.etcd.Close)
	client := s.etcdClient()
	revision := func() int64 {
		reply, err := client.Get(t.Context(), "any")
		require.NoError(t, err)
		return reply.Header.Revision
	}
	leader := s.start(leasehold(worker.Etcd))
	s.awaitWork(leader)
	s.awaitLog(s.start(leasehold(worker.Etcd)), leader.Name)
	time.Sleep(2 * s.timings.RetryPeriod)

	before := revision()
	time.Sleep(steadySpell)
	assert.Equal(t, before, revision())
	s.awaitWork(leader)
	assert.Len(t, s.History(), 1)
}
