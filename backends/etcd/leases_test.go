package etcd_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/timing"
)

// delay holds up the first call that it matches, before or after etcd has served it.
type delay struct {
	matches      func(request any) bool
	served       bool
	used         atomic.Bool
	held, resume chan struct{}
}

// config lets no keep-alive through, so that leases age.
func (d *delay) config() clientv3.Config {
	d.held, d.resume = make(chan struct{}), make(chan struct{})
	config := withoutKeepAlives()
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) (err error) {
			if !d.matches(request) || d.used.Swap(true) {
				return invoke(ctx, method, request, reply, cc, options...)
			}
			if d.served {
				err = invoke(ctx, method, request, reply, cc, options...)
			}
			close(d.held)
			select {
			case <-d.resume:
			case <-ctx.Done():
			}
			if !d.served {
				err = invoke(ctx, method, request, reply, cc, options...)
			}
			return err
		}))
	return config
}

func TestGuardIsNotLeftOnALeaseWhoseGrantWasSlow(t *testing.T) {
	s := newSite(t)
	c := s.stretching(s.dial(), short).pinned()
	var slow atomic.Int64
	d := delay{served: true, matches: func(request any) bool {
		grant, ok := request.(*pb.LeaseGrantRequest)
		return ok && grant.TTL > int64(longest/time.Second)
	}}
	config := d.config()
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, cc, options...)
			if granted, ok := reply.(*pb.LeaseGrantResponse); ok {
				slow.CompareAndSwap(0, granted.ID)
			}
			return err
		}))
	c.conn = s.dialWith(config)
	require.NoError(t, errorOf(c.conn.Get(carry.WithCandidacy(s.ctx, true, timing.Timings{LeaseDuration: longest}))))
	<-d.held
	guard := etcdrules.GuardFor(longest)
	time.Sleep(guard.TTL - guard.Need)
	time.AfterFunc(time.Second, func() { close(d.resume) })
	require.NoError(t, c.renew())
	assert.NotEqual(t, slow.Load(), s.guard().Lease)
}

func TestLateWriteDoesNotMoveTheGuardBackToAnOlderLease(t *testing.T) {
	s := newSite(t)
	c := s.stretching(s.dial(), short).pinned()
	d := delay{matches: func(request any) bool {
		txn, ok := request.(*pb.TxnRequest)
		return ok && strings.Contains(txn.String(), guardKey)
	}}
	late := *c
	late.conn = s.dialWith(d.config())
	renewed := make(chan error, 1)
	go func() { renewed <- late.renew() }()
	<-d.held

	c.conn, c.last.Seq = late.conn, c.last.Seq+1
	before := s.guard().Lease
	guard := etcdrules.GuardFor(longest)
	time.Sleep(guard.TTL - guard.Need)
	require.NoError(t, c.renew())
	newer := s.guard().Lease
	require.NotEqual(t, before, newer)
	close(d.resume)
	require.NoError(t, <-renewed)
	assert.Equal(t, newer, s.guard().Lease)
}

func TestLockThatLosesItsPermissionsCostsNoOtherItsGuard(t *testing.T) {
	s := securedSite(t)
	other := s.named("other")
	config := s.user("billing", documented)
	require.NoError(t, errorOf(s.admin.RoleGrantPermission(s.ctx, "billing", "other", "others", readWrite)))
	other.stretching(other.dialWith(config), short)
	require.NoError(t, errorOf(s.admin.RoleRevokePermission(s.ctx, "billing", "other", "others")))

	c := s.stretching(s.dialWith(config), short)
	assert.NoError(t, c.seen.Warning)
	assert.Equal(t, c.last.Holder, string(s.guard().GetValue()))
}
