package etcd_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// These pin the behaviour of etcd and its client that the backend is built on.

func TestFactLeastTTLIsTwoSeconds(t *testing.T) {
	s := newSite(t)
	lease, err := s.admin.Grant(s.ctx, 1)
	require.NoError(t, err)
	assert.EqualValues(t, 2, lease.TTL)
}

func TestFactComparisons(t *testing.T) {
	s := newSite(t)
	holds := func(condition clientv3.Cmp) bool {
		return s.do(clientv3.OpTxn([]clientv3.Cmp{condition}, nil, nil)).Txn().Succeeded
	}
	for _, is := range []string{"=", "!=", "<", ">"} {
		assert.False(t, holds(clientv3.Compare(clientv3.Value(s.name), is, "x")), "the value of a missing key %s x", is)
	}
	noLeases := clientv3.Compare(clientv3.LeaseValue(s.name+"/"), "=", 0).WithPrefix()
	assert.True(t, holds(noLeases), "over no keys")
	s.do(clientv3.OpPut(s.name+"/a", "abc"))
	assert.True(t, holds(noLeases))
	s.do(clientv3.OpPut(s.name+"/b", "", clientv3.WithLease(s.longLease())))
	assert.False(t, holds(noLeases), "each key in the range counts")
	assert.True(t, holds(clientv3.Compare(clientv3.Value(s.name+"/a"), ">", "ab")))
	assert.True(t, holds(clientv3.Compare(clientv3.Value(s.name+"/a"), "<", "ac")))
}

func TestFactClientSpreadsCallsOverItsEndpoints(t *testing.T) {
	s := newSite(t)
	first, second := s.relay(shared.Members[0].Addr), s.relay(shared.Members[0].Addr)
	client, err := clientv3.New(shared.Config(first.Addr(), second.Addr()))
	require.NoError(t, err)
	defer client.Close()
	s.until("both carry calls", func() bool {
		_, err := client.Get(s.ctx, s.name)
		require.NoError(t, err)
		return min(first.Stats().BytesToServer, second.Stats().BytesToServer) > 1000
	})
}

func TestFactClientWaitsForAConnection(t *testing.T) {
	s := newSite(t)
	network := s.relay(shared.Members[0].Addr)
	network.Refuse()
	client, err := clientv3.New(shared.Config(network.Addr()))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
	defer cancel()
	_, err = client.Txn(ctx).Commit()
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestFactChangeOfEtcdLeaderRestartsEveryTTL(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Members: 2})
	lease := s.longLease()
	left := func() int64 {
		reply, err := s.admin.TimeToLive(s.ctx, lease)
		require.NoError(t, err)
		return reply.TTL
	}
	s.until("the lease has aged", func() bool { return left() <= 595 })
	before := left()
	leader, err := s.cluster.Leader()
	require.NoError(t, err)
	other := s.cluster.Members[0]
	if other == leader {
		other = s.cluster.Members[1]
	}
	require.NoError(t, s.cluster.MoveLeader(other))
	assert.Greater(t, left(), before)
}
