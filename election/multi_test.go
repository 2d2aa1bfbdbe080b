package election_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

func join(t *testing.T, locks ...election.Lock) election.Lock {
	t.Helper()
	lock, err := multi.New(locks...)
	require.NoError(t, err)
	return lock
}

func TestMembersWithDifferentHoldersAreEachWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := memory.New("old"), memory.New("new")
		oldClient, nextClient := old.Client(), next.Client()
		start(t, oldClient, "a", untilCancelled)
		start(t, nextClient, "b", untilCancelled)
		both := start(t, join(t, old, next), "both", untilCancelled)
		pass(time.Minute)
		require.Contains(t, both.Status().Reason, "memory/old is held by a")

		oldClient.Hang()
		pass(time.Minute)
		require.Zero(t, both.termCount())
		require.Equal(t, "a", old.Holder(), "a member that it can't use is left alone")
		status := both.Status()
		require.Contains(t, status.Reason, "memory/new is held by b")
		require.Equal(t, []bool{false, true}, []bool{status.Members[0].Blocking, status.Members[1].Blocking})
		require.Equal(t, 1, both.log.count("lock=memory/new holder=b"))

		nextClient.Hang()
		pass(15 * time.Second)
		require.True(t, both.leads())
	})
}

func TestOppositeOrdersSettle(t *testing.T) {
	for _, latency := range []time.Duration{time.Millisecond, 300 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			x, y := newWire(memory.New("x")), newWire(memory.New("y"))
			for _, w := range []*wire{x, y} {
				w.set(func(string, int) trouble { return trouble{before: latency} })
			}
			a, b := start(t, join(t, x, y), "a", untilCancelled), start(t, join(t, y, x), "b", untilCancelled)
			pass(2 * time.Minute)
			require.Equal(t, 1, a.termCount()+b.termCount())
			require.NotEqual(t, a.leads(), b.leads())
		})
	}
}

func TestBrokenMemberDoesNotStarveThoseWhoNeedOnlyTheOther(t *testing.T) {
	denial := &driver.DeniedError{Verb: "create", Resource: "leases", Namespace: "shop"}
	for name, c := range map[string]struct {
		op   string
		fate trouble
	}{
		"reads are denied":  {"get", trouble{refuse: denial}},
		"reads hang":        {"get", trouble{before: forever}},
		"writes are denied": {"acquire", trouble{refuse: denial}},
		"writes fail":       {"acquire", trouble{refuse: errDown}},
		"writes hang":       {"acquire", trouble{before: forever}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				healthy, broken := memory.New("old"), newWire(memory.New("new"))
				broken.set(func(op string, _ int) trouble {
					if op == c.op {
						return c.fate
					}
					return trouble{}
				})
				var upgraded []*candidate
				for i := range 3 {
					upgraded = append(upgraded, start(t, join(t, healthy, broken), fmt.Sprint("new-", i), untilCancelled))
				}
				// It polls, as client-go does, and so loses any race with a watch.
				polled := newWire(healthy)
				polled.set(unwatched(func(string, int) trouble { return trouble{before: time.Millisecond} }))
				old := start(t, polled, "old", untilCancelled)

				pass(100 * time.Second)
				require.True(t, old.leads())
				if errors.Is(c.fate.refuse, denial) {
					require.Equal(t, 1, upgraded[0].log.count("lock=memory/new verb=create resource=leases namespace=shop"))
				}
			})
		})
	}
}

func TestLosingOneMemberEndsTheTermAndFreesTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := memory.New("old"), memory.New("new")
		both := start(t, join(t, old, next), "both", untilCancelled)
		next.Hang()
		pass(12 * time.Second)
		require.False(t, both.leads())
		require.Equal(t, "both", old.Holder(), "for a stop margin")
		pass(3 * time.Second)
		require.Empty(t, old.Holder())
		require.Equal(t, 1, both.log.count("no renewal of memory/new"))

		next.Heal()
		pass(time.Second)
		require.True(t, both.leads())
	})
}

type located struct {
	driver.Store
	location string
}

func (l located) Location() string { return l.location }

func TestOneNameInTwoClusters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(cluster string) election.Lock {
			return driver.Single(located{memory.New("x").Stores()[0], cluster})
		}
		_, err := multi.New(in("east"), in("east"))
		require.ErrorContains(t, err, "listed twice")

		status := start(t, join(t, in("east"), in("west")), "a", untilCancelled).Status()
		require.True(t, status.IsLeader())
		require.Equal(t, "memory/x@east+memory/x@west", status.Lock)
		require.Equal(t, "memory/x@west", status.Members[1].Lock)
	})
}
