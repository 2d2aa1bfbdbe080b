package election_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election"
)

func TestRenewsThroughALongDrainAndThenHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := start(t, lock, "a", func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			time.Sleep(40 * time.Second)
			return ctx.Err()
		})
		b := start(t, lock, "b", untilCancelled)
		first, _ := a.term(t)

		stopped := time.Now()
		a.stop()
		pass(39 * time.Second)
		require.Equal(t, election.Draining, a.Status().State)
		require.True(t, first.Valid())
		require.NoError(t, first.Context().Err())
		require.Zero(t, b.termCount())

		pass(time.Second)
		require.NoError(t, a.ended(t))
		require.False(t, first.Valid())
		second, began := b.term(t)
		require.Equal(t, 40*time.Second, began.Sub(stopped))
		require.Greater(t, second.Token(), first.Token())
		require.Equal(t, 1, a.log.count("released the lock"))
	})
}

func TestWorkThatReturnsEndsRunWithItsResult(t *testing.T) {
	for _, result := range []error{nil, errors.New("disk full")} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			a := start(t, lock, "a", func(context.Context, *election.Term) error { return result })
			require.Equal(t, result, a.ended(t))
			require.Empty(t, lock.Holder())
			require.Equal(t, result == nil, a.log.count("returned at once") == 1)
			require.Equal(t, election.Idle, a.Status().State)
		})
	}
}

func TestCampaignsAgainAfterALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		causes := make(chan error, 2)
		a := start(t, lock, "a", func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return errors.New("flush failed")
		})
		first, _ := a.term(t)
		lock.Depose()
		cause := <-causes
		require.ErrorIs(t, cause, election.ErrLost)
		require.ErrorContains(t, cause, "memory/x was taken by usurper")

		pass(15*time.Second - 1)
		require.Equal(t, 1, a.termCount())
		pass(1)
		second, _ := a.term(t)
		require.Greater(t, second.Token(), first.Token())
		require.Equal(t, 1, a.log.count("flush failed"))
	})
}

func TestRunOnceReportsALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := startWith(t, lock, election.Config{}, (*election.Elector).RunOnce, untilCancelled)
		lock.Hang()
		pass(time.Minute)
		require.ErrorIs(t, a.ended(t), election.ErrLost)
		require.ErrorContains(t, a.ended(t), "no renewal of memory/x was confirmed within 12s")
		require.Equal(t, 1, a.termCount())
	})
}

func TestWorkThatIgnoresALossOverruns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		unstick := make(chan struct{})
		a := start(t, lock, "a", func(context.Context, *election.Term) error {
			<-unstick
			return nil
		})
		lock.Depose()
		pass(3*time.Second - 1)
		require.NoError(t, a.Check(nil))
		pass(1)
		require.ErrorIs(t, a.ended(t), election.ErrOverrun)
		require.NotErrorIs(t, a.ended(t), election.ErrLost)
		require.ErrorIs(t, a.Check(nil), election.ErrOverrun)
		require.Equal(t, http.StatusInternalServerError, get(a.HealthHandler()).Code)
		require.ErrorIs(t, a.Run(t.Context(), untilCancelled), election.ErrOverrun)

		close(unstick)
		synctest.Wait()
		require.NoError(t, a.Check(nil))
	})
}

func get(handler http.Handler) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/", nil))
	return response
}

func TestShutdownWithoutEverLeading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		start(t, lock, "a", untilCancelled)
		b := start(t, lock, "b", untilCancelled)
		pass(time.Minute)
		b.stop()
		synctest.Wait()
		require.NoError(t, b.ended(t))
		require.Zero(t, b.termCount())
		require.Zero(t, b.log.count("stopped leading"))
		require.Equal(t, "a", lock.Holder())
	})
}

func TestRunWithAnEndedContextTouchesNothing(t *testing.T) {
	w := newWire(memory.New("x"))
	e, err := election.New(w, election.Config{Logger: quiet})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, e.Run(ctx, func(context.Context, *election.Term) error { return errors.New("it ran") }))
	require.Zero(t, w.count("get"))
}

func TestRunRefusesMisuseAndCanBeRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := start(t, memory.New("x"), "a", untilCancelled)
		require.ErrorContains(t, a.Run(t.Context(), untilCancelled), "already running")
		require.ErrorContains(t, a.Run(t.Context(), nil), "the work is nil")
		a.stop()
		synctest.Wait()

		again := errors.New("ran again")
		require.Equal(t, again, a.Run(t.Context(), func(context.Context, *election.Term) error { return again }))
	})
}

func TestNoPathClaimsATermAfterASleep(t *testing.T) {
	asks := map[string]func(*candidate, *election.Term) bool{
		"Valid":  func(_ *candidate, term *election.Term) bool { return term.Valid() },
		"Status": func(c *candidate, _ *election.Term) bool { return c.leads() || c.Status().Leader == "a" },
		"HTTP":   func(c *candidate, _ *election.Term) bool { return get(c.LeaderHandler()).Code == http.StatusOK },
		"Stats":  func(c *candidate, _ *election.Term) bool { return c.Stats().WindowLeft > 0 },
		"Context": func(_ *candidate, term *election.Term) bool {
			pass(time.Second)
			return term.Context().Err() == nil
		},
	}
	for name, ask := range asks {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock, clock := memory.New("x"), clockx.NewFakeOn(clockx.System())
				a := startWith(t, lock, election.Config{Identity: "a", Clock: clock, RetryPeriod: 5 * time.Second}, (*election.Elector).Run, untilCancelled)
				term, _ := a.term(t)
				require.True(t, ask(a, term))
				lock.Hang()
				clock.Suspend(time.Hour)
				require.False(t, ask(a, term))
				synctest.Wait()
				require.False(t, ask(a, term), "nor once the elector has noticed")
			})
		})
	}
}

func TestTheTimeOfDayDoesNotMatter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, clock := memory.New("x"), clockx.NewFakeOn(clockx.System())
		a := startWith(t, lock, election.Config{Clock: clock}, (*election.Elector).Run, untilCancelled)
		b := startWith(t, lock, election.Config{Clock: clockx.Skewed(clockx.System(), -24*time.Hour, 1.15)}, (*election.Elector).Run, untilCancelled)
		for _, step := range []time.Duration{time.Hour, -3 * time.Hour} {
			clock.Step(step)
			pass(time.Minute)
		}
		first, _ := a.term(t)
		require.Equal(t, 1, a.termCount())
		require.Zero(t, b.termCount())

		a.stop()
		synctest.Wait()
		second, _ := b.term(t)
		require.Greater(t, second.Token(), first.Token())
	})
}

func TestAlwaysLeadSurvivesASleepAndExcludesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clockx.NewFakeOn(clockx.System())
		a := startWith(t, election.AlwaysLead(), election.Config{Clock: clock}, (*election.Elector).RunOnce, untilCancelled)
		b := start(t, election.AlwaysLead(), "b", untilCancelled)
		clock.Suspend(time.Hour)
		pass(time.Hour)
		require.True(t, a.leads() && b.leads())
		require.NoError(t, a.Check(nil))
		a.stop()
		synctest.Wait()
		require.NoError(t, a.ended(t))
	})
}

func TestWorkSeesTheValuesOfRunsContext(t *testing.T) {
	type key struct{}
	e, err := election.New(memory.New("x"), election.Config{Logger: quiet})
	require.NoError(t, err)
	require.NoError(t, e.Run(context.WithValue(t.Context(), key{}, "v"), func(ctx context.Context, term *election.Term) error {
		if ctx.Value(key{}) != "v" || term.Context().Value(key{}) != "v" || !e.Status().IsLeader() {
			return errors.New("a value or the leadership is missing")
		}
		return nil
	}))
}
