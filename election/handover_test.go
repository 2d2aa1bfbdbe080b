package election_test

import (
	"context"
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

func ranked(t *testing.T, lock election.Lock, identity string, priority int) *candidate {
	return startWith(t, lock, election.Config{Identity: identity, Priority: priority}, (*election.Elector).Run, untilCancelled)
}

// ask stores a request as leasehold transfer does.
func ask(t *testing.T, lock election.Lock, successor string) {
	conn := lock.Stores()[0].Dial(false)
	defer conn.Close()
	seen, err := conn.Get(t.Context())
	require.NoError(t, err)
	_, err = conn.(driver.Requester).Request(t.Context(), seen, &driver.Request{Token: seen.Token, Stage: driver.Asked, Successor: successor, Writer: seen.Revision})
	require.NoError(t, err)
	synctest.Wait()
}

func unhindered(string, int) trouble { return trouble{} }

func TestStepDownDrainsAndLetsAnotherWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		var cause error
		a := start(t, lock, "a", func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			cause = context.Cause(ctx)
			time.Sleep(time.Minute)
			return cause
		})
		polling := newWire(lock)
		polling.set(unwatched(unhindered))
		b := start(t, polling, "b", untilCancelled)
		require.False(t, b.StepDown())

		require.True(t, a.StepDown())
		pass(59 * time.Second)
		require.Equal(t, election.Draining, a.Status().State)
		require.Zero(t, b.termCount())
		pass(5 * time.Second)
		require.True(t, b.leads())
		require.ErrorIs(t, cause, election.ErrSteppedDown)
		require.NotErrorIs(t, cause, election.ErrLost)
		require.Equal(t, election.Standby, a.Status().State)
		require.Zero(t, a.log.count("WARN"), a.log)

		b.stop()
		pass(time.Millisecond)
		require.Equal(t, 2, a.termCount(), "the next handover is instant again")
	})
}

func TestStepDownWithNobodyElseLeadsAgain(t *testing.T) {
	for name, lock := range map[string]election.Lock{"a lock": memory.New("x"), "none": election.AlwaysLead()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := start(t, lock, "a", untilCancelled)
				a.StepDown()
				pass(4 * time.Second)
				require.Equal(t, "leaving the lock to others for a moment", a.Status().Reason)
				pass(time.Second)
				require.Equal(t, 2, a.termCount())
			})
		})
	}
}

func TestHandoverEndsRunOnceAndRunGated(t *testing.T) {
	gated := func(e *election.Elector, ctx context.Context, _ work) error {
		gate := election.NewGate()
		return e.RunGated(ctx, gate, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			if err := gate.Do(context.Background(), func(context.Context, *election.Term) error { return nil }); err != nil {
				t.Errorf("the gate was shut during the drain: %v", err)
			}
			return ctx.Err()
		})
	}
	for name, run := range map[string]func(*election.Elector, context.Context, work) error{"once": (*election.Elector).RunOnce, "gated": gated} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				a := startWith(t, lock, election.Config{Identity: "a"}, run, untilCancelled)
				b := start(t, lock, "b", untilCancelled)
				ask(t, lock, "b")
				pass(time.Second)
				require.True(t, b.leads())
				require.ErrorIs(t, a.ended(t), election.ErrLost)
				require.ErrorIs(t, a.ended(t), election.ErrSteppedDown)
				require.ErrorContains(t, a.ended(t), "handed to b")
			})
		})
	}
}

func TestSuccessorComesFirstEvenWithoutAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := memory.New("x"), memory.New("y")
		both, err := multi.New(first, second)
		require.NoError(t, err)
		a := start(t, both, "a", func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			time.Sleep(10 * time.Second)
			return nil
		})
		b := start(t, both, "b", untilCancelled)
		polling := newWire(second)
		polling.set(unwatched(unhindered))
		c := start(t, polling, "c", untilCancelled)
		ask(t, second, "c")
		pass(15 * time.Second)
		require.True(t, c.leads())
		require.Equal(t, []int{1, 0}, []int{a.termCount(), b.termCount()})
	})
}

func TestRequestThatNobodyAnswersCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a, b := start(t, lock, "a", untilCancelled), start(t, lock, "b", untilCancelled)
		b.SetEligible(false)
		ask(t, lock, "b")
		pass(time.Minute)
		b.SetEligible(true)
		pass(time.Minute)
		ask(t, lock, "late")
		start(t, lock, "late", untilCancelled)
		pass(time.Minute)
		term, _ := a.term(t)
		require.True(t, term.Valid())
		require.Equal(t, []any{1, election.Leading}, []any{a.termCount(), a.Status().State})
	})
}

func TestHighestPriorityComesToLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		low := ranked(t, lock, "low", -1)
		cutOff := newWire(lock)
		cutOff.set(func(string, int) trouble { return trouble{refuse: errors.New("unreachable")} })
		middle, high, highest := ranked(t, lock, "middle", 0), ranked(t, lock, "high", 5), ranked(t, cutOff, "highest", 9)
		pass(14 * time.Second)
		require.True(t, low.leads())
		pass(20 * time.Second)
		require.True(t, high.leads())
		pass(time.Hour)
		require.Equal(t, 1, high.termCount())

		cutOff.set(unhindered)
		pass(20 * time.Second)
		require.True(t, highest.leads())
		highest.SetEligible(false)
		pass(5 * time.Minute)
		require.True(t, high.leads())
		require.Equal(t, election.Following, highest.Status().State)
		require.Equal(t, "high", highest.Status().Leader)
		require.Contains(t, highest.Status().Reason, "not eligible")
		highest.SetEligible(true)
		pass(5 * time.Minute)
		require.True(t, highest.leads())
		require.Zero(t, middle.Stats().Losses["deposed"]+low.Stats().Losses["deposed"]+high.Stats().Losses["deposed"])
	})
}

func TestStandbyThatMissedTheRequestStillDampsAFlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a := start(t, lock, "a", untilCancelled)
		polling := newWire(lock)
		polling.set(unwatched(unhindered))
		b := start(t, polling, "b", untilCancelled)
		high := ranked(t, lock, "high", 1)
		pass(20 * time.Second)
		require.True(t, high.leads())
		a.stop()
		high.stop()
		pass(5 * time.Second)
		require.True(t, b.leads())

		ranked(t, lock, "high", 1)
		pass(20 * time.Second)
		require.True(t, b.leads())
	})
}

func TestCrashLoopDoesNotFlap(t *testing.T) {
	for _, life := range []time.Duration{10 * time.Second, 20 * time.Second, 5 * time.Minute} {
		t.Run(life.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				a, b := start(t, lock, "a", untilCancelled), start(t, lock, "b", untilCancelled)
				for range 20 {
					high := ranked(t, lock, "high", 1)
					pass(life)
					high.stop()
					pass(time.Second)
				}
				require.LessOrEqual(t, a.termCount()+b.termCount(), 2)
				high := ranked(t, lock, "high", 1)
				pass(2*life + time.Second)
				require.True(t, high.leads(), "once it is mended")
			})
		})
	}
}

func TestPriorityThatCannotWriteAsksSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a, denied := start(t, lock, "a", untilCancelled), newWire(lock)
		denied.set(func(op string, _ int) trouble {
			if op == "nominate" {
				return trouble{refuse: &driver.DeniedError{Verb: "update", Resource: "leases"}}
			}
			return trouble{}
		})
		b := ranked(t, denied, "b", 1)
		pass(10 * time.Minute)
		require.Equal(t, 1, a.termCount())
		require.Equal(t, 1, b.log.count("could not name this candidate"))
		require.Less(t, denied.count("nominate"), 150)
	})
}

func TestCrowdDoesNotRace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := newWire(memory.New("x"))
		slow := func(string, int) trouble { return trouble{before: time.Millisecond, after: time.Millisecond} }
		lock.set(slow)
		var crowd []*candidate
		for i := range 200 {
			crowd = append(crowd, startWith(t, lock, election.Config{Identity: fmt.Sprint("pod-", i), Logger: quiet}, (*election.Elector).Run, untilCancelled))
		}
		pass(5 * time.Second)
		lock.set(slow)
		for _, c := range crowd {
			if c.leads() {
				c.stop()
			}
		}
		pass(5 * time.Second)
		require.Equal(t, 1, lock.count("acquire"))
		require.Equal(t, 1, lock.count("nominate"))
	})
}

func TestFollowerFindsTheLeaderOrSaysWhyNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		leading, reading := newWire(lock), newWire(lock)
		f := startWith(t, reading, election.Config{Identity: "a"}, func(e *election.Elector, ctx context.Context, _ work) error { return e.Follow(ctx) }, nil)
		require.Equal(t, []any{election.Following, "nobody holds the lock"}, []any{f.Status().State, f.Status().Reason})

		a := startWith(t, leading, election.Config{Identity: "a", Address: "10.0.0.7:8080"}, (*election.Elector).Run, untilCancelled)
		pass(61 * time.Second)
		for _, s := range []election.Status{a.Status(), f.Status()} {
			require.Equal(t, []any{"a", "10.0.0.7:8080", time.Second}, []any{s.Leader, s.Address, time.Since(s.LastRenewal)})
		}
		require.Equal(t, "10.0.0.7:8080", get(f.LeaderHandler()).Header().Get("Leader-Address"))
		require.Contains(t, get(f.StatusHandler()).Body.String(), `"address":"10.0.0.7:8080"`)

		updates := f.Observe(t.Context())
		<-updates
		leading.set(func(string, int) trouble { return trouble{before: forever} })
		pass(12 * time.Second)
		require.Equal(t, "a", f.Status().Leader)
		pass(time.Second)
		quiet := <-updates
		require.Equal(t, []any{"", "", "a"}, []any{quiet.Leader, quiet.Address, quiet.Members[0].Holder})
		require.Contains(t, quiet.Reason, "gone quiet")

		leading.set(unhindered)
		pass(time.Minute)
		require.Equal(t, "a", f.Status().Leader)
		require.Zero(t, reading.count("acquire")+reading.count("nominate"))
		require.Zero(t, f.log.count("WARN"), f.log)
	})
}

func TestCutOffCandidateNamesNoLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		start(t, lock, "a", untilCancelled)
		polling := newWire(lock)
		polling.set(unwatched(unhindered))
		b := start(t, polling, "b", untilCancelled)
		pass(time.Minute)
		require.Equal(t, "a", b.Status().Leader)
		polling.set(func(string, int) trouble { return trouble{before: forever} })
		pass(7 * time.Second)
		require.Empty(t, b.Status().Leader)
		require.Contains(t, b.Status().Reason, "stopped answering")
	})
}

func TestBadAddressIsRefusedOrDropped(t *testing.T) {
	_, err := election.New(memory.New("x"), election.Config{Address: "http://10.0.0.7"})
	require.ErrorContains(t, err, "without a scheme")
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		conn := lock.Stores()[0].Dial(false)
		defer conn.Close()
		missing, err := conn.Get(t.Context())
		require.NoError(t, err)
		claim := driver.Claim{Holder: "a_0f", Token: 1, Duration: time.Minute, Card: driver.Card{Address: "a:1\r\nSet-Cookie: x"}}
		_, err = conn.Acquire(t.Context(), missing, driver.Write{Claim: claim, Seq: 1})
		require.NoError(t, err)
		s := start(t, lock, "b", untilCancelled).Status()
		require.Equal(t, []string{"a", ""}, []string{s.Leader, s.Address})
	})
}
