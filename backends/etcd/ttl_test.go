package etcd_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestAliveLagFollowsTheTTLThatEtcdGrants(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Flags: []string{"--election-timeout=5000"}})
	const lag = 8*time.Second + time.Second
	sights := s.watch(s.dial())
	assert.Zero(t, (<-sights).AliveLag)

	leader := s.acquired(s.dial()).settle()
	assert.Equal(t, lag, leader.seen.AliveLag, "for the leader")
	assert.Equal(t, lag, s.get(s.dial()).AliveLag, "for a newcomer")
	seen := <-sights
	for !seen.Alive {
		seen = <-sights
	}
	assert.Equal(t, lag, seen.AliveLag, "for a standby that watches")

	require.NoError(t, leader.release())
	assert.Zero(t, leader.seen.AliveLag)
}

func TestAliveLagOfASessionIsItsOwnTTL(t *testing.T) {
	s := newSite(t)
	s.campaign("old-0")
	assert.Equal(t, time.Minute+time.Second, s.get(s.dial()).AliveLag)
}

func TestTTLIsAskedForOnce(t *testing.T) {
	s := newSite(t)
	s.do(clientv3.OpPut(s.name+".alive", "somebody", clientv3.WithLease(s.longLease())))
	const txn, timeToLive = pb.KV_Txn_FullMethodName, pb.Lease_LeaseTimeToLive_FullMethodName
	for _, w := range []*wire{{}, {refuse: timeToLive}} {
		conn := s.dialWith(w.config())
		for range 3 {
			assert.True(t, s.get(conn).Alive)
		}
		assert.Equal(t, []string{txn, timeToLive, txn, txn}, w.take())
	}
}

func TestRestartUnderALongLeastTTLIsNoTwin(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Flags: []string{"--election-timeout=5000"}})
	conn := s.lock(s.cluster.Config()).Stores()[0].Dial(false)
	dead := s.claim(conn)
	dead.last.Duration = brisk.LeaseDuration
	require.NoError(t, dead.acquire(s.get(conn)))
	dead.settle()
	conn.Close()

	race := s.race(brisk)
	restarted := race.enter(dead.seen.Identity(), s.cluster.Config())
	race.term(1)
	assert.NotContains(t, restarted.log.String(), "the same identity")
}
