package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

const (
	short      = "@5s/3.3s/1.1s/2m"
	threeVerbs = "{do: deny, verbs: [watch, patch]}, "
)

func runGated(t *testing.T, locks string, seed int, duration time.Duration, events string) *sim.Result {
	t.Helper()
	r := runText(t, fmt.Sprintf("duration: %s\nseed: %d\npods: [{replicas: 3, release: 'leasehold+gate:%s'}]\nevents: [%s]", duration, seed, locks, events))
	assert.True(t, r.OK, "%s, seed %d, %s: %s", locks, seed, events, r.Verdict)
	return r
}

func lastTerm(t *testing.T, r *sim.Result) sim.Term {
	t.Helper()
	require.NotEmpty(t, r.Terms)
	return r.Terms[len(r.Terms)-1]
}

func TestTheSameProcessWorksAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, lock := range everyLock {
		for _, timings := range []string{"", short} {
			for _, fault := range []string{"fail", "partition", "lose-requests"} {
				for _, outage := range []time.Duration{25 * time.Second, 10 * time.Minute} {
					t.Run(fmt.Sprint(lock, timings, " ", fault, " ", outage), func(t *testing.T) {
						others, slowest := 0, time.Duration(0)
						for seed := range 20 {
							at := 30*time.Second + time.Duration(seed)*137*time.Millisecond
							r := runGated(t, lock+timings, seed, at+outage+3*time.Minute, fmt.Sprintf("{at: %s, do: %s, for: %s}", at, fault, outage))
							last := lastTerm(t, r)
							if slowest = max(slowest, time.Duration(last.From)-at-outage); last.Pod != r.Terms[0].Pod || r.Jobs[0].Restarts > 0 {
								others++
							}
						}
						assert.Zero(t, others, "runs in which another process took over")
						assert.Less(t, slowest, time.Second)
					})
				}
			}
		}
	}
}

func TestAStretchingLeaseLeadsThroughASlowStore(t *testing.T) {
	t.Parallel()
	for events, leastLed := range map[string]float64{
		"{at: 1m, do: slow, latency: {p50: 500ms, p99: 8s}}":    0.99,
		"{at: 1m, do: slow, latency: {p50: 2s, p99: 20s}}":      0.99,
		"{at: 1m, do: lose-requests, share: 5%}":                0.99,
		"{at: 1m, do: fail, share: 30%}":                        0.99,
		"{at: 1m, do: slow, latency: 7s}":                       0.99,
		"{at: 1m, do: fail, for: 9s, every: 10m}":               0.97,
		"{at: 1m, do: slow, latency: 8s, for: 30s, every: 10m}": 0.97,
		"{at: 1m, do: queue, latency: 2.5s}":                    0.95,
		"{at: 1m, do: slow-admission, latency: 6s}":             0.95,
		"{at: 1m, do: slow-admission, latency: 10s}":            0.95,
	} {
		for _, lock := range everyLock {
			if lock == "etcd" && strings.Contains(events, "admission") {
				continue
			}
			r := runGated(t, lock+short, 1, 3*time.Hour, events)
			assert.GreaterOrEqual(t, float64(r.Jobs[0].Led)/float64(r.Duration), leastLed, "%s %s", lock, events)
			assert.Zero(t, r.Jobs[0].Restarts, "%s %s", lock, events)
		}
	}
}

func TestWorkResumesAfterAStepInLatencyAndStays(t *testing.T) {
	t.Parallel()
	for _, lock := range everyLock {
		for _, role := range []string{"", threeVerbs} {
			for _, seconds := range []int{2, 3, 5, 8, 13, 20, 30} {
				latency := time.Duration(seconds) * time.Second
				trips, restarts := 0.0, 0
				for seed := range 5 {
					// A new lock waits the maximum if the Role has no watch.
					at := 3*time.Minute + time.Duration(seed)*223*time.Millisecond
					r := runGated(t, lock+short, seed, 30*time.Minute, fmt.Sprintf("%s{at: %s, do: slow, latency: %s}", role, at, latency))
					last := lastTerm(t, r)
					if last.To != r.Duration {
						last.From = r.Duration
					}
					trips, restarts = max(trips, float64(time.Duration(last.From)-at)/float64(latency)), restarts+r.Jobs[0].Restarts
				}
				assert.LessOrEqual(t, trips, 4.0, "round trips of %s until the last term: %s %s", latency, lock, role)
				assert.Zero(t, restarts, "%s %s %s", latency, lock, role)
			}
		}
	}
}

func TestTheLeaseIsShortAgainTenMinutesAfterASlowSpell(t *testing.T) {
	t.Parallel()
	for _, lock := range everyLock {
		failover := func(spell string) time.Duration {
			r := runGated(t, lock+short, 1, 20*time.Minute, spell+"{at: 16m, do: crash, who: leader, for: 1h}")
			return time.Duration(lastTerm(t, r).From) - 16*time.Minute
		}
		assert.InDelta(t, failover("").Seconds(), failover("{at: 1m, do: slow, latency: 30s, for: 5m}, ").Seconds(), 1.5, lock)
	}
}
