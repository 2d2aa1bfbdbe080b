package etcd_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestSiblingsShareAConnectionUntilOneSuspectsIt(t *testing.T) {
	s := newSite(t)
	link := s.relay(s.cluster.Members[0].Addr)
	store := s.lock(s.cluster.Config(link.Addr())).Stores()[0]
	first := store.Dial(false)
	s.get(first)
	var seat driver.Store
	var conn driver.Conn
	for i := range 5 {
		var err error
		seat, err = store.(driver.Family).Sibling(fmt.Sprint("seat-", i+1))
		require.NoError(t, err)
		conn = seat.Dial(false)
		defer conn.Close()
		s.get(conn)
	}
	first.Close()
	s.get(conn)
	assert.EqualValues(t, 1, link.Stats().Accepted)

	fresh := seat.Dial(true)
	defer fresh.Close()
	s.get(fresh)
	assert.EqualValues(t, 2, link.Stats().Accepted)
}

func TestOnlyLocksWithTheSameConfigShare(t *testing.T) {
	s := newSite(t)
	link := s.relay(s.cluster.Members[0].Addr)
	// The slice makes it a type that == panics on.
	type incomparable struct {
		grpc.EmptyDialOption
		_ []int
	}
	option := grpc.WithUserAgent("a")
	for i, change := range []func(*clientv3.Config){
		func(*clientv3.Config) {},
		func(c *clientv3.Config) { c.Username, c.Password = "a", "b" },
		func(c *clientv3.Config) { c.Username, c.Password = "a", "c" },
		func(c *clientv3.Config) { c.DialKeepAliveTime = time.Hour },
		func(c *clientv3.Config) { c.DialOptions = []grpc.DialOption{option} },
	} {
		for range 2 {
			config := clientv3.Config{Endpoints: []string{link.Addr()}}
			change(&config)
			s.get(s.dialWith(config))
		}
		assert.EqualValues(t, i+1, link.Stats().Accepted)
	}
	for range 2 {
		s.get(s.dialWith(clientv3.Config{Endpoints: []string{link.Addr()}, DialOptions: []grpc.DialOption{incomparable{}}}))
	}
	assert.EqualValues(t, 7, link.Stats().Accepted)
}

func TestManyElectionsShareLeasesAndRenewals(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	link := s.relay(s.cluster.Members[0].Addr)
	var w wire
	config := w.config()
	config.Endpoints = []string{link.Addr()}
	patient := election.Config{LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: time.Second}
	races, leaders := make([]*race, 40), make([]*candidate, 40)
	for i := range races {
		races[i] = s.named(fmt.Sprint(s.name, i)).race(patient)
		leaders[i] = races[i].enter("a", config)
	}
	leases := func() int {
		reply, err := s.admin.Leases(s.ctx)
		require.NoError(t, err)
		return len(reply.Leases)
	}
	renewals := func() (n uint64) {
		for _, leader := range leaders {
			for _, count := range leader.Stats().Requests {
				n += count
			}
		}
		return n
	}
	s.untilSteady(s.revision, func() {})
	s.until("there is one lease for each sort of key", func() bool { return leases() == 2 })
	s.until("renewals share their requests", func() bool {
		w.take()
		before := renewals()
		time.Sleep(2 * patient.RetryPeriod)
		return uint64(3*len(w.take())) < renewals()-before
	})

	leaders[0].stop()
	s.do(clientv3.OpPut(races[1].name+".record", "garbage"))
	s.until("the claim that was lost is no longer vouched for", func() bool { return races[1].aliveLease() == 0 })
	for _, race := range races[2:] {
		assert.True(t, race.term(1).Valid())
	}
	for _, leader := range leaders {
		leader.stop()
	}
	s.until("the connections are closed", func() bool { return link.Stats().Open == 0 })
}

func TestLastToLeaveRevokesTheLeases(t *testing.T) {
	s := newSite(t)
	config := shared.Config()
	// A machine that stalls may run out of patience.
	s.until("the guard's lease is revoked", func() bool {
		conn := s.lock(config).Stores()[0].Dial(false)
		c := s.stretching(conn, short)
		lease := clientv3.LeaseID(s.guard().Lease)
		require.NoError(t, c.release())
		conn.Close()
		reply, err := s.admin.TimeToLive(s.ctx, lease)
		require.NoError(t, err)
		return reply.TTL < 0
	})
}

// neighbours are two steady claims that share their leases.
func (s *site) neighbours(config clientv3.Config) (staying, going *claim) {
	pair := make([]*claim, 2)
	for i := range pair {
		own := s.named(fmt.Sprint(s.name, i))
		pair[i] = own.claim(own.dialWith(config))
		pair[i].last.Duration = time.Second
		require.NoError(s, pair[i].acquire(own.get(pair[i].conn)))
		pair[i].settle()
	}
	return pair[0], pair[1]
}

func TestKeysOfAnAbandonedClaimGoFromSharedLeases(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]bool{"by deletion": false, "with the lease, if that fails": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			config := shared.Config()
			config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
				func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
					if txn, ok := request.(*pb.TxnRequest); ok && refused && len(txn.Success) == 1 {
						return rpctypes.ErrGRPCTimeout
					}
					return invoke(ctx, method, request, reply, cc, options...)
				})}
			staying, going := s.neighbours(config)
			last := time.Now()
			require.NoError(t, going.renew())
			s.until("both keys are gone", func() bool {
				require.NoError(t, staying.renew())
				return going.site.guard() == nil && going.site.aliveLease() == 0
			})
			assert.Greater(t, time.Since(last), going.last.Duration)
			assert.NotNil(t, staying.settle().site.guard())
		})
	}
}

func TestSharedReadConfirmsOnlyAClaimThatIsVouchedFor(t *testing.T) {
	s := newSite(t)
	_, c := s.neighbours(shared.Config())
	c.site.do(clientv3.OpDelete(c.site.name + ".alive"))
	require.NoError(t, c.renew())
	assert.Equal(t, c.last.Seq, c.seen.Seq, "the renewal must bump the record")

	c.settle().pinned().site.edit(`"holder":"[^"]*"`, `"holder":"other"`)
	before := c.site.recordRevision()
	require.ErrorIs(t, c.renew(), driver.ErrConflict)
	assert.Equal(t, before, c.site.recordRevision())
}

func TestRenewalsDoWithoutABatchThatEtcdRefuses(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Flags: []string{"--max-txn-ops=12"}})
	config := s.cluster.Config()
	var renewing sync.WaitGroup
	for i := range 8 {
		own := s.named(fmt.Sprint(s.name, i))
		c := own.acquired(own.dialWith(config)).settle()
		c.last.Period = time.Minute
		renewing.Go(func() { throughout(time.Second, func() { assert.NoError(t, c.renew()) }) })
	}
	renewing.Wait()
}
