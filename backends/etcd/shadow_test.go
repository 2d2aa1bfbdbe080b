package etcd_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

func (s *site) session() *concurrency.Session {
	session, err := concurrency.NewSession(s.admin)
	require.NoError(s, err)
	s.Cleanup(session.Orphan)
	return session
}

// campaign wins an election of the concurrency package.
func (s *site) campaign(value string) *concurrency.Election {
	e := concurrency.NewElection(s.session(), s.name)
	require.NoError(s, e.Campaign(s.ctx, value))
	return e
}

func TestSessionsHoldTheLock(t *testing.T) {
	s := newSite(t)
	conn := s.dial()
	first := s.campaign("old-0")
	second := concurrency.NewElection(s.session(), s.name)
	won := make(chan error, 1)
	go func() { won <- second.Campaign(s.ctx, "old-1") }()
	s.until("both campaign", func() bool { return s.do(clientv3.OpGet(s.name+"/", clientv3.WithPrefix())).Get().Count == 2 })

	seen := s.get(conn)
	assert.Equal(t, []any{driver.Held, "old-0", true, false}, []any{seen.State, seen.Holder, seen.Alive, seen.Native})
	require.ErrorIs(t, s.claim(conn).acquire(seen), driver.ErrConflict)

	require.NoError(t, first.Resign(s.ctx))
	require.NoError(t, <-won)
	assert.Equal(t, "old-1", s.get(conn).Holder)
	require.NoError(t, second.Resign(s.ctx))

	mutex := concurrency.NewMutex(s.session(), s.name)
	require.NoError(t, mutex.Lock(s.ctx))
	assert.Equal(t, mutex.Key(), s.get(conn).Holder)
}

func TestSessionBlocksAnAcquireOnAnEarlierBasis(t *testing.T) {
	t.Parallel()
	for name, beside := range map[string]bool{"alone": false, "beside another lock": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			if beside {
				s.do(clientv3.OpPut(s.name+"/b.alive", "", clientv3.WithLease(s.longLease())))
			}
			c := s.claim(s.dial())
			basis := s.get(c.conn)
			// A campaign would wait for the neighbour, so this is only its first step.
			lease := s.longLease()
			s.do(clientv3.OpPut(fmt.Sprintf("%s/%x", s.name, lease), "old", clientv3.WithLease(lease)))
			require.ErrorIs(t, c.acquire(basis), driver.ErrConflict)
			assert.Empty(t, s.do(clientv3.OpGet(s.name+".record")).Get().Kvs)
		})
	}
}

func TestRecordUnderASessionIsNotFreeOnceItGoes(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*site, driver.Conn){
		"absent":   func(*site, driver.Conn) {},
		"released": func(s *site, conn driver.Conn) { require.NoError(s, s.acquired(conn).release()) },
		"our own":  func(s *site, conn driver.Conn) { s.acquired(conn) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			store := s.lock(shared.Config()).Stores()[0]
			conn, fresh := store.Dial(false), store.Dial(true)
			defer conn.Close()
			defer fresh.Close()
			prepare(s, conn)
			s.do(clientv3.OpDelete(s.name + guardKey))
			old := s.campaign("old")
			s.get(conn)
			require.NoError(t, old.Resign(s.ctx))

			assert.Equal(t, driver.Blanked, s.get(fresh).State)
			c := s.acquired(fresh)
			require.NoError(t, c.release())
			assert.Equal(t, driver.Released, c.seen.State)
		})
	}
}

func TestRunWaitsOutAConcurrencyLeader(t *testing.T) {
	s := newSite(t)
	old := s.campaign("old")
	race := s.race(brisk)
	a := race.enter("a", shared.Config())
	s.until("the old leader is seen", func() bool { return a.Status().Leader == "old" })
	throughout(brisk.LeaseDuration+time.Second, func() { require.Zero(t, race.count()) })

	// As when its lease runs out before it knows.
	gone := time.Now()
	require.NoError(t, old.Resign(s.ctx))
	assert.GreaterOrEqual(t, race.term(1).began.Sub(gone), brisk.LeaseDuration)
}

func TestRunYieldsToAConcurrencyLeaderThatGotPastTheGuard(t *testing.T) {
	s := newSite(t)
	race := s.race(roomy)
	a := race.enter("a", shared.Config())
	first := race.term(1)

	lease := s.longLease()
	s.do(clientv3.OpTxn(nil, []clientv3.Op{
		clientv3.OpDelete(s.name + guardKey), clientv3.OpPut(fmt.Sprintf("%s/%x", s.name, lease), "old", clientv3.WithLease(lease)),
	}, nil))
	s.until("the term ends", func() bool { return first.Context().Err() != nil })
	require.ErrorIs(t, context.Cause(first.Context()), election.ErrLost)
	assert.EqualValues(t, 1, a.Stats().Losses["deposed"])
	throughout(time.Second, func() { require.Equal(t, 1, race.count()) })
}
