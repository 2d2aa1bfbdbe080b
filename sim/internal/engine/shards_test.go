package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// ten is a group that has settled by 30s. $LOCK stands for the store.
const ten = `
duration: 2m
pods:
  - {replicas: 10, release: "leasehold+shards=1000:$LOCK"}
`

// onEachStore runs the scenario with a few seeds, none of which may break a rule.
func onEachStore(t *testing.T, text string, check func(*testing.T, *judge.Report)) {
	for _, lock := range []string{"leases", "etcd"} {
		t.Run(lock, func(t *testing.T) {
			for seed := range uint64(3) {
				check(t, play(t, strings.ReplaceAll(text, "$LOCK", lock), seed))
			}
		})
	}
}

func play(t *testing.T, text string, seed uint64) *judge.Report {
	s, err := spec.Read("shards", strings.NewReader(text))
	require.NoError(t, err)
	s.Seed = seed
	r, err := Run(t.Context(), s, Options{})
	require.NoError(t, err)
	require.Empty(t, r.Violations)
	require.Empty(t, r.Overlaps)
	return r
}

// upheaval is the terms that began from 30s on.
type upheaval struct {
	terms []*judge.Term
	// over is when the last began, counted from then.
	over, longestGap time.Duration
	moves            int
}

func after30s(t *testing.T, r *judge.Report) (u upheaval) {
	for _, term := range r.Jobs[0].ShardTerms {
		if term.From < 30*time.Second {
			continue
		}
		u.terms, u.over, u.longestGap = append(u.terms, term), term.From-30*time.Second, max(u.longestGap, term.From-term.Before.To)
		if term.By != term.Before.By {
			u.moves++
		}
	}
	t.Logf("%d terms, %d moves, over after %s, longest gap %s", len(u.terms), u.moves, judge.Stamp(u.over), judge.Stamp(u.longestGap))
	return u
}

func (u upheaval) allFrom(pods ...string) bool {
	return !slices.ContainsFunc(u.terms, func(t *judge.Term) bool { return !slices.Contains(pods, t.Before.By.Pod) })
}

func TestSteadyRequestsAreAtMostTwiceThoseOfPlainLeaders(t *testing.T) {
	steady := func(replicas int, release string) float64 {
		requests := func(duration string) int {
			return play(t, fmt.Sprintf("{duration: %s, pods: [{replicas: %d, release: %q}]}", duration, replicas, release), 1).Jobs[0].Requests
		}
		return float64(requests("6m")-requests("1m")) / 300
	}
	for _, lock := range []string{"leases", "etcd"} {
		plain := 10 * steady(1, "leasehold:"+lock)
		for _, count := range []int{10, 1000} {
			group := steady(10, fmt.Sprintf("leasehold+shards=%d:%s", count, lock))
			t.Logf("%s: %.2f requests a second for %d shards, %.2f for ten leaders", lock, group, count, plain)
			assert.LessOrEqual(t, group, 2*plain)
		}
	}
}

func TestAJoinMovesOnlyTheNewcomersShare(t *testing.T) {
	onEachStore(t, ten+`  - {name: new, start: 30s, release: "leasehold+shards=1000:$LOCK"}`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 90)
		assert.Less(t, u.over, 2*time.Second)
		assert.Less(t, u.longestGap, 250*time.Millisecond)
	})
}

func TestALeaveMovesOnlyWhatWasOwned(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: restart, who: app-3}, {at: 30.9s, do: partition, who: app-3}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 100)
		assert.True(t, u.allFrom("app-3"))
		assert.Less(t, u.over, 250*time.Millisecond)
	})
}

func TestASlowDrainHoldsUpNoOtherShard(t *testing.T) {
	onEachStore(t, ten+`  - {name: new, start: 30s, release: "leasehold+shards=1000:$LOCK"}
events: [{at: 20s, do: slow-drain, who: app-3, by: 20s}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 90)
		assert.Less(t, u.terms[79].From, 32*time.Second)
		assert.Greater(t, u.over, 10*time.Second)
		assert.Less(t, u.longestGap, 250*time.Millisecond)
	})
}

// failover is a plain one: a lease, and on etcd the life of the alive key too.
func failover(r *judge.Report) time.Duration {
	if r.Scenario.Locks()[0].Kind == spec.Etcd {
		return 15*time.Second + 2500*time.Millisecond
	}
	return 15 * time.Second
}

func TestLostReplicasCostAPlainFailover(t *testing.T) {
	for name, lost := range map[string]struct {
		how      string
		replicas int
	}{"crash": {"crash", 1}, "partition": {"partition", 1}, "three crash": {"crash", 3}, "half are cut off": {"partition", 5}} {
		t.Run(name, func(t *testing.T) {
			// They start last, so their seats are next to each other.
			onEachStore(t, fmt.Sprintf(`
duration: 1m
pods:
  - {replicas: %d, release: "leasehold+shards=1000:$LOCK"}
  - {name: lost, start: 5s, replicas: %d, release: "leasehold+shards=1000:$LOCK"}
events: [{at: 30s, do: %s, who: lost, for: 1h}]`, 10-lost.replicas, lost.replicas, lost.how), func(t *testing.T, r *judge.Report) {
				u := after30s(t, r)
				assert.Len(t, u.terms, 100*lost.replicas)
				assert.True(t, u.allFrom("lost-0", "lost-1", "lost-2", "lost-3", "lost-4"))
				assert.Less(t, u.over, failover(r)+time.Second)
			})
		})
	}
}

func TestProofOfDeathFreesShardsAtOnce(t *testing.T) {
	onEachStore(t, `
duration: 1m
pods:
  - {replicas: 8, release: "leasehold+shards=1000:$LOCK"}
  - {name: twin, replicas: 2, same-host: true, release: "leasehold+shards=1000:$LOCK"}
events: [{at: 30s, do: crash, who: twin-0, for: 1h}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 100)
		assert.Less(t, u.over, 500*time.Millisecond)
	})
}

func TestARestartedContainerTakesItsOwnShardsBack(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: crash, who: app-3, for: 1s}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 100)
		assert.Less(t, u.over, 1500*time.Millisecond)
	})
}

func TestAnOutageWithinTheWindowEndsNoTerm(t *testing.T) {
	for _, fault := range []string{"fail", "partition", "lose-requests"} {
		t.Run(fault, func(t *testing.T) {
			onEachStore(t, ten+`events: [{at: 30s, do: `+fault+`, for: 9s}]`, func(t *testing.T, r *judge.Report) {
				assert.Empty(t, after30s(t, r).terms)
			})
		})
	}
}

func TestAfterALongOutageShardsBeginWhereTheyWere(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: fail, for: 40s}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 1000)
		assert.Zero(t, u.moves)
	})
}

func TestASpoiltTableIsWaitedOutAndMadeAnew(t *testing.T) {
	for _, fault := range []string{"delete", "garble", "blank", "restore, by: 29.9s"} {
		t.Run(fault, func(t *testing.T) {
			// app-3 can't learn of it, and works on for a window.
			onEachStore(t, ten+`events: [{at: 30s, do: partition, who: app-3, record: table, for: 40s}, {at: 30s, record: table, do: `+fault+`}]`, func(t *testing.T, r *judge.Report) {
				first := after30s(t, r).terms[0].From - 30*time.Second
				// A lease, and up to two periods in which to notice and to find a seat.
				assert.InDelta(t, 17.5, first.Seconds(), 2.5)
				assert.Equal(t, [2]int{100, 100}, [2]int{r.Jobs[0].Spread.Fewest, r.Jobs[0].Spread.Most})
			})
		})
	}
}

func TestWorkThatFailsBeginsAgainInPlace(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: fail-work, who: app-3}]`, func(t *testing.T, r *judge.Report) {
		u := after30s(t, r)
		assert.Len(t, u.terms, 1)
		assert.Zero(t, u.moves)
		assert.Less(t, u.over, 2500*time.Millisecond)
	})
}

func TestWorkThatOverrunsEndsItsProcessBeforeATakeover(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: slow-drain, who: app-3, by: 1m, for: 20s}, {at: 30s, do: partition, who: app-3, for: 30s}]`, func(t *testing.T, r *judge.Report) {
		overran := r.Candidates[slices.IndexFunc(r.Candidates, func(c *judge.Candidate) bool { return c.Pod == "app-3" })]
		assert.Contains(t, overran.Exit, "outlived its term")
		assert.Less(t, overran.To, after30s(t, r).terms[0].From)
	})
}

func TestAReplicaWithADeniedSeatTakesNoShardsUntilAnotherIsFree(t *testing.T) {
	onEachStore(t, ten+`events:
  - {do: deny, record: seat-10, verbs: [get, create, update]}
  - {at: 30s, do: crash, who: leader, for: 1h}`, func(t *testing.T, r *judge.Report) {
		owners := map[string]bool{}
		for _, term := range r.Terms {
			owners[term.By.Pod] = term.From < 30*time.Second
		}
		assert.Len(t, owners, 10)
		assert.Equal(t, [2]int{111, 112}, [2]int{r.Jobs[0].Spread.Fewest, r.Jobs[0].Spread.Most})
	})
}

func TestARollingUpdateChangesTheCountOnceTheLastOldReplicaHasLeft(t *testing.T) {
	onEachStore(t, ten+`events: [{at: 30s, do: rollout, to: "leasehold+shards=1500:$LOCK"}]`, func(t *testing.T, r *judge.Report) {
		job := r.Jobs[0]
		t.Logf("nobody worked for %s", job.LongestGap)
		assert.Equal(t, [3]int{1500, 150, 150}, [3]int{job.Spread.Count, job.Spread.Fewest, job.Spread.Most})
		assert.Less(t, job.LongestGap, time.Second)
	})
}

func TestAGroupWaitsOutAPlainLeaderAndThenKeepsItOut(t *testing.T) {
	onEachStore(t, `
duration: 4m
pods:
  - {name: plain, release: "leasehold:$LOCK"}
  - {replicas: 3, start: 5s, release: "leasehold+shards=9:$LOCK"}
events:
  - {at: 30s, do: partition, who: plain, for: 30s}
  - {at: 90s, do: crash, who: app, for: 1h}
  - {at: 3m, do: delete, record: table}`, func(t *testing.T, r *judge.Report) {
		assert.InDelta(t, 45, r.Jobs[0].ShardTerms[0].From.Seconds(), 3)
		plain := slices.DeleteFunc(slices.Clone(r.Terms), func(t *judge.Term) bool { return t.By.Pod != "plain-0" })
		require.Len(t, plain, 2)
		assert.InDelta(t, 196, plain[1].From.Seconds(), 1)
	})
}

func TestSeatsDontGrowOverAThousandRollouts(t *testing.T) {
	r := play(t, `
duration: 2h50m
pods: [{replicas: 3, release: "leasehold+shards=6:leases"}]
events:
  - {at: 5s, do: rollout, step: 2s, to: "leasehold+shards=6:leases"}
  - {at: 15s, do: rollback, step: 2s, every: 10s}
  - {at: 16s, do: crash, who: standby, for: 1m, every: 61s}`, 1)
	t.Logf("%d processes used %d seats", len(r.Candidates), len(r.Locks[0].Seats))
	assert.Greater(t, len(r.Candidates), 3000)
	assert.LessOrEqual(t, len(r.Locks[0].Seats), 8)
}

func TestTheCostOfARolloutIsInProportion(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	perReplica := func(replicas int) float64 {
		release := fmt.Sprintf("leasehold+shards=%d:leases", 100*replicas)
		job := play(t, fmt.Sprintf(`
duration: 4m
pods: [{replicas: %d, release: %q}]
events: [{at: 30s, do: rollout, to: %[2]q}, {at: 90s, do: rollback}]`, replicas, release), 1).Jobs[0]
		t.Logf("%d replicas: %d requests, %+v", replicas, job.Requests, job.Spread)
		return float64(job.Requests) / float64(replicas)
	}
	assert.Less(t, perReplica(100), 2*perReplica(10))
}
