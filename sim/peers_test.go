package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestClientGosGateKeepsTheProcessAndReadsNoClock(t *testing.T) {
	t.Parallel()
	outage := runText(t, "duration: 2m\npods: [{release: 'client-go+gate:leases'}]\nevents: [{at: 30s, do: fail, for: 25s}]").Jobs[0]
	assert.Equal(t, 1, outage.Losses)
	assert.Zero(t, outage.Restarts)
	assert.InDelta(t, 15, time.Duration(outage.LongestGap).Seconds(), 2, "the gate is shut from RenewDeadline to the end of the outage")

	for events, cause := range map[string]string{
		"{at: 30s, do: partition, who: leader, for: 40s}": "",
		"{at: 30s, do: pause, who: leader, for: 30s}":     "outstayed",
	} {
		r := runText(t, threeReplicas("client-go+gate:leases", "", events))
		assert.Equal(t, cause, causes(r), events)
		assert.Equal(t, 1, r.Jobs[0].Restarts, "it exits once another holds the lock: %s", events)
	}
}

func TestWhoReleasesUnderRunningWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ release, cause string }{
		{"client-go-v0.38:leases", "early-release"},
		{"client-go-v0.38+gate:leases", ""},
		{"controller-runtime-v0.25", ""},
	} {
		r := runText(t, threeReplicas(c.release, "release-on-cancel: true, drain: 25s", "{at: 30s, do: restart, who: leader}"))
		assert.Equal(t, c.cause, causes(r), c.release)
		assert.Less(t, time.Duration(r.Jobs[0].LongestGap), 5*time.Second, "%s released the lock", c.release)
	}
}

func TestAManagerTimesRequestsOutAndHasANewIdentityInEachLife(t *testing.T) {
	t.Parallel()
	const hang = "{at: 30s, do: lose-requests, who: leader, for: 3s}"
	assert.Positive(t, runText(t, threeReplicas("controller-runtime-v0.17", "", hang)).Jobs[0].Losses)
	assert.Zero(t, runText(t, threeReplicas("controller-runtime-v0.18", "", hang)).Jobs[0].Losses)

	gap := func(release string) time.Duration {
		return time.Duration(runText(t, threeReplicas(release, "", "{at: 30s, do: crash, who: leader}")).Jobs[0].LongestGap)
	}
	assert.Less(t, gap("client-go:leases"), 2*time.Second)
	assert.Greater(t, gap("controller-runtime-v0.25"), 12*time.Second)
}
