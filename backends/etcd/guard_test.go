package etcd_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election/driver"
)

// guard is nil if the key is missing.
func (s *site) guard() *mvccpb.KeyValue {
	for _, kv := range s.do(clientv3.OpGet(s.name + guardKey)).Get().Kvs {
		return kv
	}
	return nil
}

// contend blocks until session has won the lock called name.
type contend func(ctx context.Context, session *concurrency.Session, name string) error

// byMutex is what etcdctl lock does.
func byMutex(ctx context.Context, session *concurrency.Session, name string) error {
	return concurrency.NewMutex(session, name).Lock(ctx)
}

func byElection(ctx context.Context, session *concurrency.Session, name string) error {
	return concurrency.NewElection(session, name).Campaign(ctx, "old")
}

func (s *site) queue() (won func() bool) { return s.queueBy(byMutex) }

// queueBy starts a candidate, and returns once that has its key. The result reports whether it has won.
func (s *site) queueBy(win contend) (won func() bool) {
	session, locked := s.session(), make(chan struct{})
	ctx, cancel := context.WithCancel(s.ctx)
	var err error
	go func() {
		defer close(locked)
		err = win(ctx, session, s.name)
	}()
	s.Cleanup(func() {
		cancel()
		<-locked
	})
	s.until("it has a key", func() bool {
		keys := s.do(clientv3.OpGet(s.name+"/", clientv3.WithLastCreate()...)).Get().Kvs
		return len(keys) > 0 && keys[0].Lease == int64(session.Lease())
	})
	return func() bool {
		select {
		case <-locked:
			require.NoError(s, err)
			return true
		default:
			return false
		}
	}
}

func TestConcurrencyWaitsForTheRelease(t *testing.T) {
	s := newSite(t)
	race := s.race(roomy)
	a := race.enter("a", shared.Config())
	first := race.term(1)
	won := s.queue()
	b := race.standby("b", shared.Config())
	race.keeps(first, time.Second)
	assert.False(t, won())
	assert.Equal(t, "a", b.Status().Leader)
	leader, err := concurrency.NewElection(s.session(), s.name).Leader(s.ctx)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(leader.Kvs[0].Value), "a_"))

	a.stop()
	assert.Nil(t, s.guard())
	s.until("it follows", won)
	throughout(time.Second, func() { require.Equal(t, 1, race.count()) })
}

// eachContender runs test with a Mutex and with an Election.
func eachContender(t *testing.T, test func(*testing.T, contend)) {
	t.Parallel()
	t.Run("Mutex", func(t *testing.T) { test(t, byMutex) })
	t.Run("Election", func(t *testing.T) { test(t, byElection) })
}

func TestConcurrencyFollowsARelease(t *testing.T) {
	eachContender(t, func(t *testing.T, win contend) {
		s := newSite(t)
		race := s.race(roomy)
		a := race.enter("a", shared.Config())
		first := race.term(1)
		var wonAt time.Time
		won := s.queueBy(func(ctx context.Context, session *concurrency.Session, name string) error {
			defer func() { wonAt = time.Now() }()
			return win(ctx, session, name)
		})
		race.keeps(first, 0)
		require.False(t, won())
		stopped := time.Now()
		a.stop()
		s.until("it follows", won)
		t.Logf("it led %v after the leader was told to stop", wonAt.Sub(stopped))
	})
}

func TestConcurrencyWaitsOutALeaderThatIsCutOff(t *testing.T) {
	eachContender(t, func(t *testing.T, win contend) {
		t.Parallel()
		// The guard's lease is kept alive every 2 s.
		for _, age := range []time.Duration{0, 1900 * time.Millisecond, 8 * time.Second} {
			t.Run(age.String(), func(t *testing.T) {
				s := newSite(t)
				network := s.relay(shared.Members[0].Addr)
				race := s.race(brisk)
				race.enter("a", shared.Config(network.Addr()))
				race.term(1)
				won := s.queueBy(func(ctx context.Context, session *concurrency.Session, name string) error {
					err := win(ctx, session, name)
					assert.False(t, err == nil && race.term(race.count()).Valid(), "two leaders")
					return err
				})
				time.Sleep(age)
				network.Cut()
				defer network.Heal()
				s.until("it takes over", won)
			})
		}
	})
}

func TestGuardOutlastsTheLongestLease(t *testing.T) {
	s := newSite(t)
	s.stretching(s.dial(), short)
	left, err := s.admin.TimeToLive(s.ctx, clientv3.LeaseID(s.guard().Lease))
	require.NoError(t, err)
	assert.Greater(t, time.Duration(left.GrantedTTL)*time.Second, longest)
}

func TestTakeoverKeepsTheGuardAheadOfThoseWaiting(t *testing.T) {
	s := newSite(t)
	s.stretching(s.dial(), short)
	won := s.queue()
	next := s.acquired(s.dial())
	require.NoError(t, next.renew())
	assert.False(t, won())

	late := s.claim(s.dial())
	basis := s.get(late.conn)
	s.do(clientv3.OpDelete(s.name + guardKey))
	s.until("it has won", won)
	require.ErrorIs(t, late.acquire(basis), driver.ErrConflict)
	require.ErrorIs(t, next.renew(), driver.ErrConflict)
}

func TestSessionBehindAnotherHoldersGuardHoldsTheLock(t *testing.T) {
	s := newSite(t)
	c := s.stretching(s.dial(), short)
	// As after a takeover by a version, or a role, that writes no guard.
	s.do(clientv3.OpPut(s.name+guardKey, "former_01", clientv3.WithIgnoreLease()))
	s.queue()
	require.ErrorIs(t, c.renew(), driver.ErrConflict)
}

func TestRenewalPutsBackALostGuard(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	for _, lose := range []func(){
		func() { s.do(clientv3.OpDelete(s.name + guardKey)) },
		func() { require.NoError(t, errorOf(s.admin.Revoke(s.ctx, clientv3.LeaseID(s.guard().Lease)))) },
		func() { s.do(clientv3.OpPut(s.name+guardKey, c.last.Holder)) },
	} {
		lose()
		require.NoError(t, c.renew())
		assert.Equal(t, c.last.Holder, string(s.guard().GetValue()))
		assert.NotZero(t, s.guard().GetLease())
	}
}

func withoutKeepAlives() clientv3.Config {
	config := shared.Config()
	config.DialOptions = []grpc.DialOption{grpc.WithChainStreamInterceptor(
		func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, grpc.Streamer, ...grpc.CallOption) (grpc.ClientStream, error) {
			return nil, rpctypes.ErrGRPCTimeout
		})}
	return config
}

func TestRenewalMovesTheGuardOffALeaseThatIsNotKeptAlive(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dialWith(withoutKeepAlives()))
	before := s.guard()
	s.until("the guard has moved", func() bool {
		time.Sleep(time.Second)
		require.NoError(t, c.renew())
		return s.guard().Lease != before.Lease
	})
	assert.Equal(t, before.CreateRevision, s.guard().CreateRevision)
}

func TestRenewalIsNotConfirmedWithoutItsGuard(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	c.last.Duration = time.Minute
	c.conn = s.dialWith((&wire{refuse: pb.Lease_LeaseGrant_FullMethodName}).config())
	err := c.renew()
	require.ErrorContains(t, err, guardKey)
	assert.NotErrorIs(t, err, driver.ErrConflict)

	// A sight of that renewal would confirm it just as well.
	require.ErrorContains(t, errorOf(c.conn.Get(s.ctx)), guardKey)
	require.ErrorContains(t, c.conn.(driver.Watcher).Watch(s.ctx, func(driver.Observation) { t.Error("it was shown") }), guardKey)
}

func TestRoleWithoutTheGuardWorksAndIsTold(t *testing.T) {
	s := securedSite(t)
	config := s.user("billing", withoutGuard)
	race := s.race(roomy)
	a := race.enter("a", config)
	first := race.term(1)
	b := race.standby("b", config)
	race.keeps(first, time.Second)
	a.stop()
	race.term(2)
	s.until("the next leader is told", b.logged("lacks readwrite on the key"))
	assert.Equal(t, 1, strings.Count(a.log.String(), s.name+guardKey), a.log.String())
	assert.Nil(t, s.guard())
}

func TestGuardIsTakenUpOnceItIsGranted(t *testing.T) {
	s := securedSite(t)
	c := s.claim(s.dialWith(s.user("billing", withoutGuard)))
	c.last.Duration = 200 * time.Millisecond
	require.NoError(t, c.acquire(s.get(c.conn)))
	require.ErrorIs(t, c.seen.Warning, rpctypes.ErrPermissionDenied)
	s.grantGuard("billing")
	s.until("the guard is there", func() bool {
		require.NoError(t, c.renew())
		return c.seen.Warning == nil && s.guard() != nil
	})
}
