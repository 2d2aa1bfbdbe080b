package etcd_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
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
