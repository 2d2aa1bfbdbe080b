package election_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

var quiet = slog.New(slog.DiscardHandler)

func TestStandbySaysWhyOncePerHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := start(t, lock, "billing-0", untilCancelled)
		pass(90 * time.Second)
		log := &logBuffer{}
		cfg := election.Config{Identity: "b", Logger: hclog.New(&hclog.LoggerOptions{Name: "election", Output: log, DisableTime: true})}
		b := startWith(t, lock, cfg, (*election.Elector).Run, untilCancelled)
		since := time.Now()
		pass(time.Hour)
		require.Equal(t, strings.Join([]string{
			"[INFO]  election: campaigning: lock=memory/x identity=b lease_duration=15s renew_deadline=10s retry_period=2s window=12s",
			"[INFO]  election: standing by until the holder releases or stops renewing: lock=memory/x holder=billing-0 held_for=1m30s takeover_after=15s",
			"",
		}, "\n"), log.String())

		term, acquired := a.term(t)
		require.Equal(t, election.Status{
			Lock: "memory/x", Identity: "b", State: election.Standby, Since: since, Leader: "billing-0", LastRenewal: time.Now(), Token: term.Token(), LeaseDuration: 15 * time.Second,
			Reason:  "memory/x is held by billing-0: standing by until it releases or stops renewing for 15s",
			Members: []election.MemberStatus{{Lock: "memory/x", Holder: "billing-0", Acquired: acquired.UTC(), Blocking: true}},
		}, b.Status())
		require.Equal(t, http.StatusOK, get(b.HealthHandler()).Code)
		require.Equal(t, http.StatusServiceUnavailable, get(b.LeaderHandler()).Code)
	})
}

func TestTwinsExcludeEachOtherAndWarn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a, b := start(t, lock, "twin", untilCancelled), start(t, lock, "twin", untilCancelled)
		pass(time.Minute)
		require.Equal(t, []bool{true, false}, []bool{a.leads(), b.leads()})
		require.Equal(t, 1, b.log.count("same identity; only one leads, but give each its own\" lock=memory/x identity=twin"))
	})
}

func TestMissingWatchIsNamedOnceWithItsCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(memory.New("x"))
		w.set(unwatched(func(string, int) trouble { return trouble{} }))
		a := start(t, w, "a", untilCancelled)
		pass(time.Hour)
		require.Equal(t, 1, a.log.count(`cost="polling instead, so a handover takes up to 4s, and a new lock 15s" verb=watch resource=leases namespace=shop`))
	})
}

func TestOddIdentitiesStayText(t *testing.T) {
	for _, identity := range []string{"a b", `"q'`, "a/b", "a_b_", "<script>x</script>", "リーダー", "%s"} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			start(t, lock, identity, untilCancelled)
			b := start(t, lock, "b", untilCancelled)
			response := get(b.StatusHandler())
			require.NotContains(t, response.Body.String(), "<script>")
			var status struct {
				Leader   string
				IsLeader bool
			}
			require.NoError(t, json.Unmarshal(response.Body.Bytes(), &status))
			require.Equal(t, identity, status.Leader)
			require.False(t, status.IsLeader)
			require.Contains(t, get(b.LeaderHandler()).Header().Get("Content-Type"), "text/plain")
		})
	}
}

func TestHolderFromTheStoreCannotForgeLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, log := memory.New("x"), &logBuffer{}
		forged := driver.Write{Claim: driver.Claim{Holder: "x\n[INFO] leading\x1b[2J_0123456789abcdef"}, Seq: 1}
		_, err := lock.Stores()[0].Dial(false).Acquire(t.Context(), driver.Observation{}, forged)
		require.NoError(t, err)
		b := startWith(t, lock, election.Config{Logger: hclog.New(&hclog.LoggerOptions{Output: log})}, (*election.Elector).Run, untilCancelled)
		require.Equal(t, 2, log.count("\n"))
		require.NotContains(t, log.String()+b.Status().Reason, "\x1b")
	})
}

func TestObserverGetsTheLatestAndBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := start(t, lock, "a", untilCancelled)
		ctx, cancel := context.WithCancel(t.Context())
		updates := a.Observe(ctx)
		require.True(t, (<-updates).IsLeader())

		pass(time.Minute)
		require.Empty(t, updates, "renewals are not changes")

		for range 3 {
			lock.Depose()
			pass(time.Minute)
		}
		require.Equal(t, 4, a.termCount())
		want, got := a.Status(), <-updates
		want.LastRenewal = got.LastRenewal
		require.Equal(t, want, got)

		cancel()
		_, open := <-updates
		require.False(t, open)
	})
}

type stuckWriter chan struct{}

func (w stuckWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestStuckLoggerBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, stuck := memory.New("x"), make(stuckWriter)
		defer close(stuck)
		a := startWith(t, lock, election.Config{Logger: slog.New(slog.NewTextHandler(stuck, nil))}, (*election.Elector).Run, untilCancelled)
		for range 100 {
			lock.Depose()
			pass(20 * time.Second)
		}
		require.Equal(t, 101, a.termCount())
		a.stop()
		pass(time.Second)
		require.NoError(t, a.ended(t))
	})
}

// stuckStore breaks the contract by blocking in Dial.
type stuckStore struct {
	driver.Store
	unstick chan struct{}
}

func (s stuckStore) Dial(fresh bool) driver.Conn {
	if fresh {
		<-s.unstick
	}
	return s.Store.Dial(fresh)
}

func TestCheckFailsWhenTheElectorIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		store := stuckStore{lock.Stores()[0], make(chan struct{})}
		defer close(store.unstick)
		a := start(t, driver.Single(store), "a", untilCancelled)
		lock.Hang()
		pass(time.Minute)
		require.ErrorContains(t, a.Check(nil), "stuck")
		require.False(t, a.leads())
	})
}

// odd is a store whose record nobody sensible wrote.
type odd struct {
	driver.Store
	driver.Conn
	record driver.Record
}

func (o odd) Dial(bool) driver.Conn { return o }
func (o odd) Close()                {}

func (o odd) Get(context.Context) (driver.Observation, error) {
	return driver.Observation{Record: o.record, Revision: 1}, nil
}

func TestStatusOfAnOddRecordIsShortAndValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		record := driver.Record{
			State: driver.Held, Holder: strings.Repeat("<é", 400_000),
			Acquired: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*3600)).UTC(),
		}
		a := start(t, driver.Single(odd{Store: memory.New("x").Stores()[0], record: record}), "a", untilCancelled)
		response := get(a.StatusHandler())
		require.Equal(t, http.StatusOK, response.Code)
		require.True(t, json.Valid(response.Body.Bytes()))
		require.Less(t, response.Body.Len(), 20_000)
		require.Less(t, len(a.log.String()), 3_000)
	})
}

func TestWaitingOutEndsWithASignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		start(t, lock, "a", untilCancelled)
		b := startWith(t, lock, election.Config{NoProofOfDeath: true}, (*election.Elector).Run, untilCancelled)
		require.True(t, b.Status().WaitingOut)
		pass(2 * time.Second)
		require.False(t, b.Status().WaitingOut)

		down := lock.Client()
		down.Fail(errDown)
		require.False(t, start(t, down, "c", untilCancelled).Status().WaitingOut)
	})
}
