package election_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

// deletedUnderALeader returns a lock whose leader works on, unaware that it is gone.
func deletedUnderALeader(t *testing.T, lease time.Duration) (*memory.Lock, *election.Term) {
	lock := memory.New("x")
	cutOff := lock.Client()
	term, _ := startWith(t, cutOff, election.Config{LeaseDuration: lease}, (*election.Elector).Run, untilCancelled).term(t)
	cutOff.Hang()
	lock.Delete()
	return lock, term
}

func TestNewcomerWaitsOutADeletedRecord(t *testing.T) {
	for _, lease := range []time.Duration{15 * time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			lock, first := deletedUnderALeader(t, lease)
			b := start(t, lock, "b", untilCancelled)
			pass(lease - 1)
			require.Zero(t, b.termCount())
			require.True(t, b.Status().WaitingOut)
			require.Contains(t, b.Status().Reason, "it was missing")
			require.Equal(t, 1, b.log.count("the store remembers an earlier record"))
			pass(1)
			second, _ := b.term(t)
			require.False(t, first.Valid())
			require.Greater(t, second.Token(), first.Token())
		})
	}
}

func TestNewcomerThatLeavesPassesTheWaitOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, first := deletedUnderALeader(t, time.Minute)
		b := start(t, lock, "b", untilCancelled)
		pass(3 * time.Second)
		b.stop()
		c := start(t, lock, "c", untilCancelled)
		<-first.Context().Done()
		require.Zero(t, b.termCount()+c.termCount())
		pass(time.Minute)
		require.True(t, c.leads())
	})
}

// forgetful is a store without a history.
type forgetful struct{ driver.Store }

func (f forgetful) Dial(fresh bool) driver.Conn { return struct{ driver.Conn }{f.Store.Dial(fresh)} }

func TestStoreWithoutAHistoryWaitsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := driver.Single(forgetful{memory.New("x").Stores()[0]})
		a := start(t, lock, "a", untilCancelled)
		pass(15*time.Second - 1)
		require.Zero(t, a.termCount())
		require.Equal(t, 1, a.log.count("keeps no history"))
		pass(1)
		require.True(t, a.leads())
		a.stop()
		synctest.Wait()
		require.True(t, start(t, lock, "b", untilCancelled).leads())
	})
}

func TestElectorRemembersADeletionAcrossRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		cutOff, w := lock.Client(), newWire(lock)
		first, _ := startWith(t, cutOff, election.Config{LeaseDuration: time.Minute}, (*election.Elector).Run, untilCancelled).term(t)
		b := start(t, w, "b", untilCancelled)
		// Neither a claim nor the history may stand in for its memory.
		w.set(func(op string, _ int) trouble {
			if op == "acquire" {
				return trouble{refuse: driver.ErrConflict}
			}
			return trouble{}
		})
		cutOff.Hang()
		lock.Delete()
		synctest.Wait()
		b.stop()
		pass(3 * time.Second)
		w.set(func(op string, _ int) trouble {
			if op == "lookback" {
				return trouble{refuse: errDown}
			}
			return trouble{}
		})
		require.NoError(t, b.Run(t.Context(), func(context.Context, *election.Term) error {
			require.False(t, first.Valid())
			return nil
		}))
	})
}
