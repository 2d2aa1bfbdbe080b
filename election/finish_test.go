package election_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

func TestRunReturnsTheErrorOfADrain(t *testing.T) {
	failed := errors.New("flush failed")
	for result, reported := range map[error]bool{
		failed: true, errors.Join(context.Canceled, failed): true, context.DeadlineExceeded: true,
		nil: false, context.Canceled: false, fmt.Errorf("stop: %w", errors.Join(context.Canceled, context.Canceled)): false,
	} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			a := start(t, lock, "a", func(ctx context.Context, _ *election.Term) error {
				<-ctx.Done()
				return result
			})
			a.stop()
			synctest.Wait()
			if reported {
				require.Equal(t, result, a.ended(t))
			} else {
				require.NoError(t, a.ended(t))
			}
			require.Empty(t, lock.Holder())
		})
	}
}

func TestRunsOwnDeadlineAndCauseAreJustTheCancellation(t *testing.T) {
	for _, result := range []func(context.Context) error{context.Context.Err, context.Cause} {
		synctest.Test(t, func(t *testing.T) {
			e, err := election.New(memory.New("x"), election.Config{Logger: quiet})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.Join(errors.New("time"), errors.New("is up")))
			defer cancel()
			require.NoError(t, e.Run(ctx, func(work context.Context, _ *election.Term) error {
				<-work.Done()
				return result(ctx)
			}))
		})
	}
}

// slowAnnouncer holds up each announcement for as long as it may.
type slowAnnouncer struct{ driver.Store }

func (slowAnnouncer) Announce(ctx context.Context, _ driver.Observation, _ string, _ bool) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOverrunComesBeforeTheSuccessor(t *testing.T) {
	for _, lease := range []time.Duration{2 * time.Second, 15 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			lock, cfg := memory.New("x"), election.Config{LeaseDuration: lease}
			cutOff, unstick := lock.Client(), make(chan struct{})
			a := startWith(t, driver.Single(slowAnnouncer{cutOff.Stores()[0]}), cfg, (*election.Elector).Run, func(context.Context, *election.Term) error {
				<-unstick
				return nil
			})
			b := startWith(t, lock, cfg, (*election.Elector).Run, untilCancelled)
			cutOff.Hang()
			pass(lease - lease/25)
			require.ErrorIs(t, a.ended(t), election.ErrOverrun)
			require.Equal(t, 1, a.log.count("exit the process"))
			require.Zero(t, b.termCount())
			close(unstick)
			pass(lease)
		})
	}
}

// tattler exits at a release, before a panic could end the process.
type tattler struct{ driver.Conn }

func (tattler) Release(context.Context, driver.Observation, driver.Write) (driver.Observation, error) {
	os.Exit(0)
	return driver.Observation{}, nil
}

func (tattler) LookBack(context.Context, driver.Observation) (driver.Past, error) {
	return driver.Past{}, nil
}

type tattling struct{ driver.Store }

func (s tattling) Dial(fresh bool) driver.Conn { return tattler{s.Store.Dial(fresh)} }

// slowPanic gives the elector time to act between the unwinding and the crash.
type slowPanic struct{}

func (slowPanic) Error() string {
	time.Sleep(300 * time.Millisecond)
	return "out of cheese"
}

func panicInTheWork(context.Context, *election.Term) error { panic(slowPanic{}) }

func TestPanicIsACrash(t *testing.T) {
	if os.Getenv("LEASEHOLD_TEST_PANIC") != "" {
		e, err := election.New(driver.Single(tattling{memory.New("x").Stores()[0]}), election.Config{Logger: quiet, NoProofOfDeath: true})
		require.NoError(t, err)
		t.Fatal("Run returned", e.Run(t.Context(), panicInTheWork))
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestPanicIsACrash$")
	child.Env = append(os.Environ(), "LEASEHOLD_TEST_PANIC=1")
	output, err := child.CombinedOutput()
	require.Error(t, err, "the lock was released")
	require.Contains(t, string(output), "panic: out of cheese")
	require.Contains(t, string(output), "panicInTheWork")
}

func TestGoexitIsAReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := start(t, lock, "a", func(context.Context, *election.Term) error {
			runtime.Goexit()
			return nil
		})
		require.NoError(t, a.ended(t))
		require.Empty(t, lock.Holder())
	})
}
