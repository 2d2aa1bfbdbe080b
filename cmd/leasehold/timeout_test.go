//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestTimeoutWaitsOutASilentHolder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 7)
	s.run(0, "run --timeout 4s "+brief+billing+"-- true")
}

func TestTimeoutWaitsNoLongerThanOurOwnLeaseForASilentHolder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 3600)
	s.run(exitGaveUp, "run --timeout 1s --leader-election-lease-duration 2s"+billing+"-- true")
}

func TestTimeoutWaitsOutASilentHolderThatHadStretched(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 6)
	s.run(0, "run --timeout 2s --leader-election-lease-duration 3s --leader-election-max-lease-duration 1m"+billing+"-- true")
}

func TestTimeoutGivesUpOnAStoreThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer link.Close()
	link.Cut()
	s.as(testenv.Via(s.config, link.Addr())).run(exitGaveUp, "run --timeout 1s "+endless+billing+"-- true")
}
