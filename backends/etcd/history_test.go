package etcd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestNewcomerWaitsOutADeletedLock(t *testing.T) {
	s := newSite(t)
	network := s.relay(shared.Members[0].Addr)
	race := s.race(brisk)
	race.enter("a", shared.Config(network.Addr()))
	race.term(1)
	network.Cut()
	s.do(clientv3.OpDelete(s.name+".", clientv3.WithPrefix()))
	b := race.enter("b", shared.Config())
	assert.Same(t, b, race.term(2).of)
	network.Heal()
}

func (s *site) lookBack() driver.Past {
	s.Helper()
	conn := s.dial()
	past, err := conn.(driver.Historian).LookBack(s.ctx, s.acquired(conn).seen)
	require.NoError(s, err)
	return past
}

func TestLookBackStartsAtTheCompaction(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	old, recent := s.named("old"), s.named("recent")
	old.acquired(old.dial())
	s.do(clientv3.OpDelete("old.record"))
	earlier := recent.acquired(recent.dial())
	_, err := s.admin.Compact(s.ctx, s.revision(), clientv3.WithCompactPhysical())
	require.NoError(t, err)
	s.do(clientv3.OpDelete("recent.record"))
	s.do(clientv3.OpPut("old/child.record", "another lock's"))

	assert.Zero(t, old.lookBack())
	assert.Equal(t, driver.Past{Used: true, Token: earlier.last.Token, Duration: earlier.last.Duration}, recent.lookBack())
}

func TestLookBackFindsASessionThatHasGone(t *testing.T) {
	s := newSite(t)
	session, err := concurrency.NewSession(s.admin)
	require.NoError(t, err)
	require.NoError(t, concurrency.NewMutex(session, s.name).Lock(s.ctx))
	require.NoError(t, session.Close())
	assert.True(t, s.lookBack().Used)
}
