package etcd_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election/driver"
)

// outlast is longer than the alive key lives unattended.
const outlast = 3 * time.Second

func (s *site) untilNotAlive() {
	s.Helper()
	s.until("the alive key is gone", func() bool { return s.aliveLease() == 0 })
}

// recordRevision changes with every bump.
func (s *site) recordRevision() int64 {
	return s.do(clientv3.OpGet(s.name + ".record")).Get().Kvs[0].ModRevision
}

// untilSteady waits for a spell in which revision stands still while step is
// called. A machine that stalls for two seconds may cost the key once or twice.
func (s *site) untilSteady(revision func() int64, step func()) {
	s.Helper()
	last, since := revision(), time.Now()
	s.until("no revision is added", func() bool {
		step()
		if now := revision(); now != last {
			last, since = now, time.Now()
		}
		return time.Since(since) > outlast
	})
}

func TestAliveLastsBetweenRareRenewalsUntilClose(t *testing.T) {
	s := newSite(t)
	conn := s.lock(shared.Config()).Stores()[0].Dial(false)
	c := s.claim(conn)
	c.last.Period = time.Hour
	require.NoError(t, c.acquire(s.get(conn)))
	assert.Zero(t, s.aliveLease(), "before the first renewal")

	s.untilSteady(s.recordRevision, func() {
		if s.aliveLease() == 0 {
			c.settle()
		}
	})
	conn.Close()
	s.untilNotAlive()
}

func TestAliveGoesWhenRenewalsStop(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial()).settle()
	s.untilNotAlive()
	assert.Equal(t, c.last.Holder, s.get(c.conn).Holder)
}

func TestAliveGoesAfterAConflict(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	c.last.Period = time.Hour
	c.settle()
	s.do(clientv3.OpPut(s.name+".record", "garbage"))
	require.ErrorIs(t, c.renew(), driver.ErrConflict)
	s.untilNotAlive()
}

func TestAliveSurvivesChangesOfConnection(t *testing.T) {
	s := newSite(t)
	store := s.lock(shared.Config()).Stores()[0]
	c := s.acquired(store.Dial(false)).settle()
	defer func() { c.conn.Close() }()
	switched := time.Now()
	s.untilSteady(s.recordRevision, func() {
		require.NoError(t, c.renew())
		if c.seen.Alive && time.Since(switched) > time.Second {
			c.conn.Close()
			c.conn, switched = store.Dial(true), time.Now()
		}
	})
}

func TestAliveComesBackOnlyWithABump(t *testing.T) {
	s := newSite(t)
	c, standby := s.acquired(s.dial()), s.claim(s.dial())

	// The key comes and goes without another renewal, and the standby misses it.
	var before driver.Observation
	s.until("the key is restored", func() bool {
		s.untilNotAlive()
		require.NoError(t, c.renew())
		before = c.seen
		time.Sleep(time.Second)
		return !before.Alive && s.aliveLease() != 0
	})
	assert.Equal(t, c.last.Seq, s.get(c.conn).Seq)
	s.untilNotAlive()
	require.ErrorIs(t, standby.acquire(before), driver.ErrConflict)
}

func TestTakeoverRemovesAlive(t *testing.T) {
	s := newSite(t)
	old := s.acquired(s.dial()).settle()
	next := s.claim(s.dial())
	s.until("the takeover succeeds", func() bool { return next.acquire(s.get(next.conn)) == nil })
	assert.False(t, next.seen.Alive)
	throughout(time.Second, func() { require.Zero(t, s.aliveLease()) })
	require.ErrorIs(t, old.renew(), driver.ErrConflict)
}

func TestRenewalStoresANewDurationWhileAlive(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder, clientv3.WithLease(s.longLease())))
	for _, duration := range []time.Duration{time.Minute, time.Second} {
		c.last.Duration = duration
		require.NoError(t, c.renew())
		assert.Equal(t, duration, s.get(c.conn).Duration)
		assert.True(t, c.seen.Alive)

		stored := s.recordRevision()
		require.NoError(t, c.renew())
		assert.Equal(t, stored, s.recordRevision(), "the same duration isn't stored again")
	}
}

func TestRestoringAliveLeavesANewerDurationAlone(t *testing.T) {
	s := newSite(t)
	restoring, proceed, restored := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var first, granted atomic.Bool
	config := shared.Config()
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(_ context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if method == pb.KV_Txn_FullMethodName && granted.CompareAndSwap(true, false) {
				close(restoring)
				<-proceed
				defer close(restored)
			} else if grant, ok := request.(*pb.LeaseGrantRequest); ok && grant.TTL == 2 && first.CompareAndSwap(false, true) {
				granted.Store(true)
			}
			return invoke(s.ctx, method, request, reply, cc, options...)
		})}
	c := s.acquired(s.dialWith(config))
	require.NoError(t, c.renew())
	<-restoring

	s.edit(`"duration":"15s"`, `"duration":"1m0s"`)
	close(proceed)
	<-restored
	assert.Equal(t, time.Minute, s.get(c.conn).Duration)
}
