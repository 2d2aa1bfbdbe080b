package etcd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election/driver"
)

func (s *site) longLease() clientv3.LeaseID {
	lease, err := s.admin.Grant(s.ctx, 600)
	require.NoError(s, err)
	return lease.ID
}

func TestNamesDontInterfere(t *testing.T) {
	s := newSite(t)
	suffixes := []string{"/b", "/b/c", "/", ".b", ".record", ".alive", "0", ` "<script>" 节点_`, "\x00", "\xff", ""}
	var claims []*claim
	for _, suffix := range suffixes {
		other := s.named(s.name + suffix)
		conn := other.dial()
		require.Equal(t, driver.Absent, other.get(conn).State, "%q", suffix)
		c := other.acquired(conn)
		c.last.Period = patience
		claims = append(claims, c.settle())
	}
	for _, kv := range s.do(clientv3.OpGet(s.name, clientv3.WithPrefix())).Get().Kvs {
		name, isGuard := strings.CutSuffix(string(kv.Key), "/leasehold")
		if !isGuard {
			name = strings.TrimSuffix(name, ".alive")
		}
		if kv.Lease == 0 {
			name = strings.TrimSuffix(string(kv.Key), ".record")
		}
		assert.Contains(t, suffixes, strings.TrimPrefix(name, s.name))
	}
	for _, c := range claims {
		require.NoError(t, c.renew())
		require.NoError(t, c.release())
	}
}

func TestTooMuchDataUnderTheNameIsRefused(t *testing.T) {
	s := newSite(t)
	for batch := range 100 {
		var puts []clientv3.Op
		for i := range 100 {
			puts = append(puts, clientv3.OpPut(fmt.Sprintf("%s/data/%d/%d", s.name, batch, i), ""))
		}
		s.do(clientv3.OpTxn(nil, puts, nil))
	}
	conn := s.dial()
	assert.Equal(t, driver.Absent, s.get(conn).State)
	s.do(clientv3.OpPut(s.name+"/one-more", ""))
	_, err := conn.Get(s.ctx)
	require.ErrorContains(t, err, "holds 10001 keys")

	bulky := s.named(s.name + "-bulky")
	for i := range 5 {
		s.do(clientv3.OpPut(fmt.Sprint(bulky.name, "/", i), strings.Repeat("x", 1<<20)))
	}
	_, err = bulky.dial().Get(s.ctx)
	require.ErrorContains(t, err, "not a prefix of other data")
}

func TestDeletingOnlyTheRecordFreesNothingForANewcomer(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder, clientv3.WithLease(s.longLease())))
	s.do(clientv3.OpDelete(s.name + ".record"))

	seen := s.get(s.dial())
	assert.Equal(t, driver.Blanked, seen.State)
	assert.True(t, seen.Alive)
	require.ErrorIs(t, c.renew(), driver.ErrConflict)
}

func TestAliveWithoutALeaseCountsAsAbsent(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder))
	assert.False(t, s.get(c.conn).Alive)
	require.NoError(t, c.renew())
	assert.Equal(t, c.last.Seq, c.seen.Seq, "the renewal must bump the record")
	require.NoError(t, c.settle().release())

	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder))
	s.acquired(s.dial())
}

func TestStrayAliveKeyBlocksTakeoversButVouchesForNobody(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", "by hand", clientv3.WithLease(s.longLease())))
	require.ErrorIs(t, s.claim(s.dial()).acquire(c.seen), driver.ErrConflict)
	require.NoError(t, c.renew())
	assert.Equal(t, c.last.Seq, c.seen.Seq, "the renewal must bump the record")
}

func TestTokenRaisedByHandIsKept(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.edit(`"token":\d+`, `"token":9000000000000000`)
	c.seen = s.get(c.conn)
	require.NoError(t, c.settle().release())
	assert.EqualValues(t, 9000000000000000, c.seen.Token)
}

func TestRecordGarbledAtItsEndIsNotRenewed(t *testing.T) {
	s := newSite(t)
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder, clientv3.WithLease(s.longLease())))
	s.edit(`"seq".*`, "")
	require.ErrorIs(t, c.renew(), driver.ErrConflict)
}

func TestHolderThatCannotBeStoredIsRefused(t *testing.T) {
	s := newSite(t)
	c := s.claim(s.dial())
	c.last.Holder = "\xff_01"
	require.ErrorContains(t, c.acquire(s.get(c.conn)), "UTF-8")
	assert.Equal(t, driver.Absent, s.get(c.conn).State)
}
