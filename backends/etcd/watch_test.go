package etcd_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// watch returns the sights of one stream, and is closed when that ends.
func (s *site) watch(conn driver.Conn) <-chan driver.Observation {
	ctx, cancel := context.WithCancel(s.ctx)
	sights := make(chan driver.Observation, 100)
	go func() {
		defer close(sights)
		_ = conn.(driver.Watcher).Watch(ctx, func(seen driver.Observation) { sights <- seen })
	}()
	s.Cleanup(func() {
		cancel()
		for range sights {
		}
	})
	return sights
}

func TestWatchShowsWholeRevisionsOfItsOwnLock(t *testing.T) {
	s := newSite(t)
	sights := s.watch(s.dial())
	previous := <-sights
	require.Equal(t, driver.Absent, previous.State)

	for _, suffix := range []string{".b", "/b"} {
		other := s.named(s.name + suffix)
		require.NoError(t, other.acquired(other.dial()).settle().release())
	}
	require.NoError(t, s.acquired(s.dial()).settle().release())

	vouched := false
	for seen := range sights {
		require.Greater(t, seen.Revision, previous.Revision)
		require.NotEqual(t, driver.Absent, seen.State, "a sight for another lock's change")
		if seen.Alive && !previous.Alive {
			vouched = true
			require.False(t, seen.Equal(&previous.Record), "alive appeared without a bump")
		}
		if previous = seen; seen.State == driver.Released {
			break
		}
	}
	assert.True(t, vouched)
	assert.Equal(t, driver.Released, previous.State)
	assert.False(t, previous.Alive, "half of the release")
}

func TestWatchGoesOnWithoutItsGoroutine(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	conn, sights, ended := s.dial(), make(chan driver.Observation, 100), make(chan error, 1)
	conn.(carry.Subscriber).Subscribe(ctx, func(seen driver.Observation) { sights <- seen }, func(err error) { ended <- err })
	require.Equal(t, driver.Absent, (<-sights).State)

	c := s.acquired(s.dial())
	seen := <-sights
	assert.Equal(t, c.last.Holder, seen.Holder)
	assert.Same(t, &seen.Object[0], &s.get(conn).Object[0], "sights of one record share its bytes")
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}

// lagging makes a watch as far behind as one that its client has stopped reading.
type lagging struct{ grpc.ClientStream }

func (l lagging) SendMsg(message any) error {
	message.(*pb.WatchRequest).GetCreateRequest().StartRevision = 1
	return l.ClientStream.SendMsg(message)
}

func TestCompactionEndsALaggingWatchInTheOrdinaryWay(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	require.NoError(t, s.acquired(s.dial()).release())
	_, err := s.admin.Compact(s.ctx, s.revision())
	require.NoError(t, err)

	config := s.cluster.Config()
	config.DialOptions = []grpc.DialOption{grpc.WithChainStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, cc, method, options...)
			return lagging{stream}, err
		})}
	require.NoError(t, s.dialWith(config).(driver.Watcher).Watch(s.ctx, func(driver.Observation) {}))
	assert.Equal(t, driver.Released, (<-s.watch(s.dial())).State)
}

func TestMemberWithoutQuorumEndsWatchesAndServesNoRead(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Members: 2})
	conn := s.dialWith(s.cluster.Config(s.cluster.Members[0].Addr))
	s.do(clientv3.OpPut(s.name+".record", ""))
	err := conn.(driver.Watcher).Watch(s.ctx, func(driver.Observation) { s.cluster.Members[1].Kill() })
	require.ErrorIs(t, err, rpctypes.ErrNoLeader)
	_, err = conn.Get(s.ctx)
	require.ErrorIs(t, err, rpctypes.ErrNoLeader)
}

func TestWatchesShareAStreamAndEndApart(t *testing.T) {
	s := securedSite(t)
	config := s.user("billing", documented)
	var streams, logins atomic.Int64
	config.DialOptions = []grpc.DialOption{
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			streams.Add(1)
			return open(ctx, desc, cc, method, options...)
		}),
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if method == pb.Auth_Authenticate_FullMethodName {
				logins.Add(1)
			}
			return invoke(ctx, method, request, reply, cc, options...)
		}),
	}
	const locks = 20
	var all []<-chan driver.Observation
	for i := range locks {
		all = append(all, s.watch(s.named(fmt.Sprint(s.name, ".", i)).dialWith(config)))
	}
	for _, sights := range all {
		require.Equal(t, driver.Absent, (<-sights).State)
	}
	assert.Less(t, streams.Load(), int64(locks/2))
	assert.Less(t, logins.Load(), int64(locks/2))

	denied := s.named("other").dialWith(config).(driver.Watcher).Watch(s.ctx, func(driver.Observation) {})
	require.ErrorIs(t, denied, rpctypes.ErrPermissionDenied)
	ctx, cancel := context.WithCancel(s.ctx)
	require.ErrorIs(t, s.dialWith(config).(driver.Watcher).Watch(ctx, func(driver.Observation) { cancel() }), context.Canceled)
	for i, sights := range all {
		own := s.named(fmt.Sprint(s.name, ".", i))
		assert.Equal(t, own.acquired(own.dial()).last.Holder, (<-sights).Holder)
	}
}
