package etcd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election/driver"
)

func TestSteadyRenewalReturnsARequestAndWritesNothing(t *testing.T) {
	s := securedSite(t)
	conn := s.dialWith(s.user("billing", withoutGuard))
	c := s.acquired(conn)
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder, clientv3.WithLease(s.longLease())))
	s.do(clientv3.OpPut(s.name+".request", "garbage"))
	require.NoError(t, c.renew())
	assert.Nil(t, c.seen.Request)

	r := &driver.Request{Token: c.last.Token, Stage: driver.Asked, Successor: "b"}
	require.NoError(t, errorOf(conn.(driver.Requester).Request(s.ctx, c.seen, r)))
	stored := s.recordRevision()
	require.NoError(t, c.renew())
	assert.Equal(t, r, c.seen.Request)
	assert.Equal(t, stored, s.recordRevision())
}
