package etcd_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const short, longest = 5 * time.Second, 2 * time.Minute

func (s *site) stretching(conn driver.Conn, duration time.Duration) *claim {
	c := s.claim(conn)
	c.last.Duration, c.last.MaxDuration = duration, longest
	require.NoError(s, c.acquire(s.get(conn)))
	return c
}

// pinned gives the claim an alive key that no stall of the machine can cost it.
func (c *claim) pinned() *claim {
	c.site.do(clientv3.OpPut(c.site.name+".alive", c.last.Holder, clientv3.WithLease(c.site.longLease())))
	return c
}

func TestStretchedLeaderAddsNoRevisions(t *testing.T) {
	s := newSite(t)
	c := s.stretching(s.dial(), short).pinned()
	for _, c.last.Duration = range []time.Duration{time.Minute, short, longest} {
		require.NoError(t, c.renew())
		stored := s.recordRevision()
		for range 3 {
			require.NoError(t, c.renew())
			c.last.Overlap = c.last.Duration == longest
		}
		assert.Equal(t, stored, s.recordRevision(), "at %s", c.last.Duration)
	}
}

func TestUnansweredShrinkCannotLandAfterALaterRenewal(t *testing.T) {
	for name, overlap := range map[string]bool{"exact": false, "overlapping": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			var holdBack atomic.Bool
			var late *pb.TxnRequest
			config := shared.Config()
			config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
				func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
					if txn, ok := request.(*pb.TxnRequest); ok && holdBack.Swap(false) {
						late = txn
						return errors.New("timed out")
					}
					return invoke(ctx, method, request, reply, cc, options...)
				})}
			c := s.stretching(s.dialWith(config), longest).pinned()
			holdBack.Store(true)
			c.last.Duration = short
			require.Error(t, c.renew())

			c.last.Duration, c.last.Overlap = longest, overlap
			require.NoError(t, c.renew())
			reply, err := pb.NewKVClient(s.admin.ActiveConnection()).Txn(s.ctx, late)
			require.NoError(t, err)
			assert.False(t, reply.Succeeded)
			assert.Equal(t, longest, s.get(c.conn).Duration)

			stored := s.recordRevision()
			require.NoError(t, c.renew())
			assert.Equal(t, stored, s.recordRevision(), "the leader is steady again")
		})
	}
}

func TestRefusedShrinkLeavesTheKeeperRunning(t *testing.T) {
	s := newSite(t)
	c := s.stretching(s.dial(), longest)
	c.last.Period = 30 * time.Second
	stale := c.seen
	s.until("the key outlasts a refused shrink", func() bool {
		c.last.Duration = longest
		lease := c.settle().site.aliveLease()
		c.last.Duration = short
		require.ErrorIs(t, c.write(c.conn.Renew, stale), driver.ErrConflict)
		time.Sleep(outlast)
		return lease != 0 && s.aliveLease() == lease
	})
}

func TestFullEtcdConfirmsTheDurationThatIsStored(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	c := s.stretching(s.dial(), time.Minute).pinned()
	s.setSpaceAlarm(pb.AlarmRequest_ACTIVATE)
	for _, c.last.Duration = range []time.Duration{short, time.Minute, longest} {
		require.NoError(t, c.renew())
		require.ErrorIs(t, c.seen.Warning, rpctypes.ErrNoSpace)
		assert.Equal(t, time.Minute, c.seen.Duration)
	}
}
