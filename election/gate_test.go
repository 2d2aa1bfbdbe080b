package election_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election"
)

// gatedCandidate runs work that only counts its starts.
type gatedCandidate struct {
	*candidate
	*election.Gate
	starts, stops atomic.Int32
}

func startGated(t *testing.T, lock election.Lock, cfg election.Config) *gatedCandidate {
	g := &gatedCandidate{Gate: election.NewGate()}
	g.candidate = startWith(t, lock, cfg, func(e *election.Elector, ctx context.Context, _ work) error {
		return e.RunGated(ctx, g.Gate, func(ctx context.Context) error {
			g.starts.Add(1)
			<-ctx.Done()
			g.stops.Add(1)
			return ctx.Err()
		})
	}, nil)
	return g
}

// later runs f, and returns a function that gives its result, or errPending.
func later(f func() error) func() error {
	var result atomic.Pointer[error]
	go func() { result.Store(new(f())) }()
	return func() error {
		if synctest.Wait(); result.Load() == nil {
			return errPending
		}
		return *result.Load()
	}
}

var errPending = errors.New("still waiting")

func token(ctx context.Context, gate *election.Gate) (token uint64, err error) {
	err = gate.Do(ctx, func(_ context.Context, term *election.Term) error {
		token = term.Token()
		return nil
	})
	return token, err
}

type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func answerOK(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok"))}, nil
}

func send(ctx context.Context, gate *election.Gate, method, path string) error {
	response, err := gate.Transport(server(answerOK)).RoundTrip(httptest.NewRequestWithContext(ctx, method, path, nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func write(ctx context.Context, gate *election.Gate) error {
	return send(ctx, gate, http.MethodPut, "/api/v1/namespaces/shop/configmaps/x")
}

var short = election.Config{LeaseDuration: 5 * time.Second, RenewDeadline: 3300 * time.Millisecond, RetryPeriod: 1100 * time.Millisecond, MaxLeaseDuration: 2 * time.Minute}

func TestGatedWorkOutlastsAnOutage(t *testing.T) {
	for _, cfg := range []election.Config{{}, short} {
		for _, fault := range []func(*memory.Lock){(*memory.Lock).Hang, func(l *memory.Lock) { l.Fail(errDown) }} {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				holderSide := lock.Client()
				a, b := startGated(t, holderSide, cfg), startGated(t, lock, cfg)
				first, err := token(t.Context(), a.Gate)
				require.NoError(t, err)
				pass(10 * time.Second)
				fault(lock)
				fault(holderSide)
				pass(10 * time.Minute)

				var second uint64
				step := later(func() (err error) { second, err = token(t.Context(), a.Gate); return err })
				held := later(func() error { return write(t.Context(), a.Gate) })
				// The standby hears from the store first.
				lock.Heal()
				pass(3 * time.Second)
				require.Equal(t, []error{errPending, errPending}, []error{step(), held()})
				holderSide.Heal()
				pass(time.Second)
				require.NoError(t, errors.Join(step(), held()))
				require.Greater(t, second, first)
				require.Equal(t, []int32{1, 0, 0}, []int32{a.starts.Load(), a.stops.Load(), b.starts.Load()})
			})
		}
	}
}

func TestGatedStandbyWaitsNothingExtraOnAHealthyStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		cutOff := lock.Client()
		a, b := startGated(t, cutOff, election.Config{Identity: "a"}), startGated(t, lock, election.Config{Identity: "b"})
		cutOff.Hang()
		pass(13 * time.Second)
		held := later(func() error { return write(t.Context(), a.Gate) })
		step := later(func() error { _, err := token(t.Context(), a.Gate); return err })
		pass(2 * time.Second)
		require.True(t, b.leads())

		cutOff.Heal()
		pass(time.Second)
		require.ErrorIs(t, a.ended(t), election.ErrLost)
		require.ErrorContains(t, a.ended(t), "memory/x was taken by b")
		require.EqualValues(t, 1, a.stops.Load())
		require.ErrorIs(t, held(), election.ErrStandby)
		require.ErrorIs(t, step(), election.ErrLost)
	})
}

func TestNothingPassesTheGateAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, clock := memory.New("x"), clockx.NewFakeOn(clockx.System())
		a := startGated(t, lock, election.Config{Clock: clock})
		require.NoError(t, a.Do(t.Context(), func(ctx context.Context, term *election.Term) error {
			require.NoError(t, write(ctx, a.Gate))
			lock.Hang()
			clock.Suspend(time.Minute)
			require.ErrorIs(t, write(ctx, a.Gate), election.ErrLost)
			<-ctx.Done()
			require.ErrorIs(t, write(ctx, a.Gate), election.ErrLost)
			return nil
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, write(ctx, a.Gate), context.DeadlineExceeded)
	})
}

func TestWriteOfAStepPassesOnlyInItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := startGated(t, lock, election.Config{})
		var kept context.Context
		require.NoError(t, a.Do(t.Context(), func(ctx context.Context, _ *election.Term) error {
			kept = context.WithoutCancel(ctx)
			return nil
		}))
		lock.Hang()
		pass(time.Minute)
		lock.Heal()
		pass(time.Second)
		require.NoError(t, write(t.Context(), a.Gate))
		require.ErrorIs(t, write(kept, a.Gate), election.ErrLost)
	})
}

func TestWarmStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, gate := memory.New("x"), election.NewGate()
		cutOff := lock.Client()
		b := start(t, lock, "b", untilCancelled)
		start(t, cutOff, "a", gate.Open)
		require.ErrorIs(t, write(t.Context(), gate), election.ErrStandby)
		step := later(func() error { _, err := token(t.Context(), gate); return err })
		require.Equal(t, errPending, step())
		b.stop()
		require.NoError(t, step())

		// A write that waits must not pass once another has led, even if we lead again.
		c := start(t, lock, "c", untilCancelled)
		cutOff.Hang()
		pass(13 * time.Second)
		held := later(func() error { return write(t.Context(), gate) })
		pass(3 * time.Second)
		c.stop()
		synctest.Wait()
		cutOff.Heal()
		pass(time.Second)
		require.ErrorIs(t, held(), election.ErrStandby)
		require.NoError(t, write(t.Context(), gate))
	})
}

func TestStepsAreCancelledAndDrainedBeforeTheRelease(t *testing.T) {
	for _, ctx := range []context.Context{context.Background(), context.WithoutCancel(t.Context())} {
		synctest.Test(t, func(t *testing.T) {
			lock, gate := memory.New("x"), election.NewGate()
			a := start(t, lock, "a", gate.Open)
			step := later(func() error {
				return gate.Do(ctx, func(ctx context.Context, term *election.Term) error {
					<-ctx.Done()
					time.Sleep(time.Minute)
					return write(term.Context(), gate)
				})
			})
			require.Equal(t, errPending, step())
			a.stop()
			pass(time.Minute - 1)
			require.Equal(t, "a", lock.Holder())
			pass(1)
			require.NoError(t, errors.Join(step(), a.ended(t)))
			require.Empty(t, lock.Holder())
		})
	}
}

func TestStepsContextCarriesTheLoss(t *testing.T) {
	type key struct{}
	for _, ctx := range []context.Context{context.Background(), context.WithValue(context.Background(), key{}, "v")} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			a := startGated(t, lock, election.Config{})
			require.ErrorIs(t, a.Do(ctx, func(stepCtx context.Context, _ *election.Term) error {
				require.NoError(t, stepCtx.Err())
				require.Equal(t, ctx.Value(key{}), stepCtx.Value(key{}))
				lock.Depose()
				<-stepCtx.Done()
				return context.Cause(stepCtx)
			}), election.ErrLost)
			synctest.Wait()
			require.ErrorContains(t, a.ended(t), "taken by usurper")
		})
	}
}

func TestStepThatIgnoresALapseOverruns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := startGated(t, lock, election.Config{})
		require.NoError(t, a.Do(t.Context(), func(context.Context, *election.Term) error {
			lock.Hang()
			pass(15*time.Second - 1)
			require.ErrorIs(t, a.ended(t), election.ErrOverrun)
			return nil
		}))
	})
}

func TestGateStaysOpenWhileTheWorkDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, gate, failed := memory.New("x"), election.NewGate(), errors.New("flush failed")
		e, err := election.New(lock, election.Config{Logger: quiet})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.Equal(t, failed, e.RunGated(ctx, gate, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			require.NoError(t, write(context.WithoutCancel(ctx), gate))
			return failed
		}))
		require.Empty(t, lock.Holder())
		require.ErrorIs(t, write(t.Context(), gate), context.Canceled)

		// Work that returns by itself ends it too, also during a lapse.
		require.Equal(t, failed, e.RunGated(t.Context(), gate, func(context.Context) error {
			lock.Hang()
			time.Sleep(time.Minute)
			return failed
		}))
	})
}

func TestGateServesOneElector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := election.NewGate()
		start(t, memory.New("x"), "a", gate.Open)
		require.ErrorContains(t, start(t, memory.New("y"), "b", gate.Open).ended(t), "a gate of its own")
	})
}

func TestWhatCountsAsAWrite(t *testing.T) {
	const pod = "/api/v1/namespaces/shop/pods/"
	for request, passes := range map[string]bool{
		"GET " + pod + "web": true, "GET " + pod + "exec": true, "GET " + pod + "web/log": true, "HEAD /healthz": true,
		"POST /apis/authentication.k8s.io/v1/tokenreviews":                             true,
		"POST /prefix/apis/authorization.k8s.io/v1/subjectaccessreviews":               true,
		"POST /apis/authorization.k8s.io/v1/namespaces/shop/localsubjectaccessreviews": true,

		"GET " + pod + "web/exec?command=rm": false, "GET " + pod + "web/attach": false, "GET /prefix" + pod + "web/portforward": false,
		"POST " + pod: false, "PATCH " + pod + "web": false, "DELETE " + pod + "web": false,
		"POST /apis/shop.example.com/v1/namespaces/shop/reviews": false, "POST /": false,
	} {
		method, path, _ := strings.Cut(request, " ")
		err := send(t.Context(), election.NewGate(), method, path)
		require.Equal(t, passes, err == nil, request)
	}
}

func openGate(t testing.TB) *election.Gate {
	e, err := election.New(memory.New("x"), election.Config{Logger: quiet, LeaseDuration: time.Hour, RetryPeriod: time.Minute})
	require.NoError(t, err)
	gate := election.NewGate()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- e.Run(ctx, gate.Open) }()
	t.Cleanup(func() {
		cancel()
		require.NoError(t, <-done)
	})
	_, err = token(ctx, gate)
	require.NoError(t, err)
	return gate
}

func nothing(context.Context, *election.Term) error { return nil }

func TestStepAllocatesOnlyToDeriveAContext(t *testing.T) {
	gate := openGate(t)
	require.Zero(t, testing.AllocsPerRun(1000, func() { _ = gate.Do(context.Background(), nothing) }))
	require.LessOrEqual(t, testing.AllocsPerRun(1000, func() { _ = gate.Do(t.Context(), nothing) }), 1.0)
}

func BenchmarkStep(b *testing.B) {
	gate := openGate(b)
	for name, ctx := range map[string]context.Context{"background": context.Background(), "cancellable": b.Context()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = gate.Do(ctx, nothing)
			}
		})
	}
}
