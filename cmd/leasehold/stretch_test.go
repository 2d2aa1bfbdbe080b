//go:build linux

package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestCommandOutlivesItsShortLeaseOnceThatHasStretched(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer link.Close()
	a := s.as(testenv.Via(s.config, link.Addr())).candidate("a", brief+listen+"--leader-election-max-lease-duration=2m", "obey")
	s.noted("a working")
	a.says("campaigning.* max_lease_duration=2m0s")

	// In two steps, so that neither comes close to the window.
	link.Delay(0, time.Second)
	a.says("stretched the lease")
	link.Delay(0, 2*time.Second)
	a.says(`stretched the lease.* lease_duration=(28s|56s|1m52s|2m0s)`)
	assert.Regexp(t, `leasehold_lease_duration_seconds{name="billing"} \d\d`, a.answers("/metrics", http.StatusOK))

	link.Cut()
	assert.Never(t, s.idle, 6*time.Second, 500*time.Millisecond, "the guardian went by the short lease")
	assert.NotContains(t, a.String(), "lost the lock")
}

func TestMaximumBelowTheLeaseIsRefusedWithBothValues(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const run, both = "run --leader-election-lease-duration 20s" + billing, `MaxLeaseDuration \(10s\) must be at least LeaseDuration \(20s\).*`
	s.run(exitRunFailed, run+"--leader-election-max-lease-duration 10s -- true").says(both + "--leader-election-max-lease-duration")
	s.with("LEADER_ELECTION_MAX_LEASE_DURATION=10s").run(exitRunFailed, run+"-- true").says(both + "LEADER_ELECTION_MAX_LEASE_DURATION")
}
