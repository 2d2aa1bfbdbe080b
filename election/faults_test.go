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
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

var errDown = errors.New("connection refused")

func TestTermEndsAWindowAfterTheSendOfALateReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(memory.New("x"))
		w.set(unwatched(func(op string, n int) trouble {
			if op == "renew" && n == 1 {
				return trouble{after: 9 * time.Second}
			} else if op == "renew" {
				return trouble{before: forever}
			}
			return trouble{}
		}))
		term, began := start(t, w, "a", untilCancelled).term(t)
		<-term.Context().Done()
		require.Equal(t, (2+12)*time.Second, time.Since(began))
	})
}

func TestLeadershipIsKept(t *testing.T) {
	during := func(d time.Duration, fate trouble) func(time.Duration, int) trouble {
		return func(at time.Duration, _ int) trouble {
			if at < d {
				return fate
			}
			return trouble{}
		}
	}
	for name, c := range map[string]struct {
		fate func(at time.Duration, n int) trouble
		// most bounds the renewals in two minutes; a healthy leader sends 60.
		most int
	}{
		"healthy": {during(0, trouble{}), 60},
		"one request hangs": {func(_ time.Duration, n int) trouble {
			if n == 1 {
				return trouble{before: forever}
			}
			return trouble{}
		}, 62},
		"cut off for 9s":         {during(9*time.Second, trouble{before: forever}), 75},
		"refused for 9s":         {during(9*time.Second, trouble{refuse: errDown}), 75},
		"throttled for 8s":       {during(8*time.Second, trouble{refuse: &driver.ThrottledError{RetryAfter: time.Second}}), 64},
		"every request takes 5s": {during(forever, trouble{before: 5 * time.Second}), 120},
		"every request takes 9s": {during(forever, trouble{before: 9 * time.Second}), 240},
		"every reply takes 9s":   {during(forever, trouble{after: 9 * time.Second}), 240},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				w := newWire(lock)
				a, b := start(t, w, "a", untilCancelled), start(t, lock, "b", untilCancelled)
				// The worst moment: the next renewal is about to go out.
				pass(2*time.Second - time.Millisecond)
				began := time.Now()
				w.set(func(_ string, n int) trouble { return c.fate(time.Since(began), n) })
				pass(2 * time.Minute)

				term, _ := a.term(t)
				require.True(t, term.Valid())
				require.Equal(t, []int{1, 0}, []int{a.termCount(), b.termCount()})
				require.LessOrEqual(t, w.count("renew"), c.most)
				require.Zero(t, w.count("get"))

				a.stop()
				pass(3 * time.Second)
				require.NoError(t, a.ended(t))
				require.Zero(t, w.count("open"), "connections left open")
			})
		})
	}
}

func TestAcquireThatTimesOutButWasApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(memory.New("x"))
		w.set(unwatched(func(op string, n int) trouble {
			if op == "acquire" && n == 1 {
				return trouble{after: forever}
			}
			return trouble{}
		}))
		a := start(t, w, "a", untilCancelled)
		pass(3 * time.Second)
		require.True(t, a.leads())
	})
}

func TestLongOutageLogsLittleAndRecoversAtOnce(t *testing.T) {
	for name, fault := range map[string]func(*memory.Lock){
		"refused": func(l *memory.Lock) { l.Fail(errDown) },
		"silent":  (*memory.Lock).Hang,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				a, b := start(t, lock, "a", untilCancelled), start(t, lock, "b", untilCancelled)
				fault(lock)
				pass(10 * time.Minute)
				for _, c := range []*candidate{a, b} {
					require.NoError(t, c.Check(nil))
					require.Error(t, c.Status().LastError)
					require.Contains(t, c.Status().Reason, "requests fail: memory/x: ")
					require.LessOrEqual(t, c.log.count("\n"), 7, c.log.String())
				}
				lock.Heal()
				pass(2 * time.Second)
				require.NotEqual(t, a.leads(), b.leads())
				pass(5 * time.Second)
				require.NoError(t, errors.Join(a.Status().LastError, b.Status().LastError))
			})
		})
	}
}

func TestFlakyStoreLogsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(memory.New("x"))
		a := start(t, w, "a", untilCancelled)
		w.set(func(_ string, n int) trouble {
			if n%3 == 0 {
				return trouble{refuse: errDown}
			}
			return trouble{}
		})
		pass(10 * time.Minute)
		require.Equal(t, 1, a.termCount())
		require.Less(t, a.log.count("\n"), 20)
	})
}

func TestDeletedLockStopsTheLeaderAndIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		a, b := start(t, lock, "a", untilCancelled), start(t, lock, "b", untilCancelled)
		first, _ := a.term(t)
		lock.Delete()
		synctest.Wait()
		require.ErrorContains(t, context.Cause(first.Context()), "memory/x was deleted")

		pass(15*time.Second - 1)
		require.False(t, a.leads() || b.leads())
		pass(1)
		require.NotEqual(t, a.leads(), b.leads())
		require.Greater(t, a.Status().Token, first.Token())
	})
}

func TestRelease(t *testing.T) {
	for name, c := range map[string]struct {
		fate   func(n int) trouble
		holder string
	}{
		"is retried after a conflict": {func(n int) trouble {
			if n == 1 {
				return trouble{refuse: driver.ErrConflict}
			}
			return trouble{}
		}, ""},
		"gives up on a store that is down": {func(int) trouble { return trouble{refuse: errDown} }, "a"},
		"gives up on a silent store":       {func(int) trouble { return trouble{before: forever} }, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				w := newWire(lock)
				a := start(t, w, "a", untilCancelled)
				w.set(func(op string, n int) trouble {
					if op != "release" {
						return trouble{}
					}
					return c.fate(n)
				})
				a.stop()
				pass(3 * time.Second)
				require.NoError(t, a.ended(t))
				require.Equal(t, c.holder, lock.Holder())
				require.Equal(t, c.holder != "", a.log.count("could not release") == 1)
			})
		})
	}
}

func TestLateReleaseLeavesTheNextHolderAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		w := newWire(lock)
		a := start(t, w, "a", untilCancelled)
		w.set(func(string, int) trouble { return trouble{before: time.Second} })
		a.stop()
		pass(time.Second / 2)
		lock.Depose()
		pass(3 * time.Second)
		require.NoError(t, a.ended(t))
		require.Equal(t, "usurper", lock.Holder())
	})
}

func TestMisbehavingStoreCausesNoSpin(t *testing.T) {
	for _, err := range []error{driver.ErrConflict, errDown, &driver.DeniedError{Optional: true}, &driver.DeniedError{}, &driver.ThrottledError{}} {
		for _, failing := range []string{"get", "acquire", "renew", "watch"} {
			t.Run(fmt.Sprintf("%s %T %s", failing, err, err), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWire(memory.New("x"))
					w.set(func(op string, _ int) trouble {
						if op == failing {
							return trouble{refuse: err}
						}
						return trouble{}
					})
					a := start(t, w, "a", untilCancelled)
					pass(time.Minute)
					require.NotEqual(t, election.Idle, a.Status().State)
					require.Less(t, w.count("get")+w.count("acquire")+w.count("renew")+w.count("watch"), 180)
				})
			})
		}
	}
}

func TestCrowdReadsNothingAndLearnsToHoldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crowd = 300
		lock := memory.New("x")
		w := newWire(lock)
		// The store serves a write a millisecond, in order.
		var freeAt time.Time
		queue := func(op string, _ int) trouble {
			if op != "acquire" {
				return trouble{}
			}
			wait := max(time.Until(freeAt), 0) + time.Millisecond
			freeAt = time.Now().Add(wait)
			return trouble{before: wait}
		}
		candidates := make([]*candidate, crowd)
		for i := range candidates {
			cfg := election.Config{Identity: fmt.Sprint(i), NoProofOfDeath: true}
			candidates[i] = startWith(t, w, cfg, (*election.Elector).Run, untilCancelled)
		}
		var bursts []int
		for range 4 {
			w.set(queue)
			for _, c := range candidates {
				if c.leads() {
					c.stop()
					break
				}
			}
			pass(time.Second)
			require.NotEmpty(t, lock.Holder())
			pass(10 * time.Second)
			require.Zero(t, w.count("get"))
			bursts = append(bursts, w.count("acquire"))
		}
		require.Greater(t, bursts[0], crowd/2)
		require.Less(t, bursts[1]+bursts[2]+bursts[3], crowd/4, "%v", bursts)
	})
}

func TestSilentStoreGetsFewConnectionsWhateverTheTimings(t *testing.T) {
	for role, most := range map[string]int{"standby": 4, "leader": 9} {
		t.Run(role, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lock := memory.New("x")
				w := newWire(lock)
				if role == "standby" {
					lock.Hang()
				}
				a := startWith(t, w, election.Config{LeaseDuration: time.Hour, RetryPeriod: 100 * time.Millisecond}, (*election.Elector).Run, untilCancelled)
				lock.Hang()
				for range 80 {
					pass(time.Second)
					require.LessOrEqual(t, w.count("open"), most)
					require.LessOrEqual(t, w.count("unanswered"), 2*most)
				}
				require.Less(t, w.count("get")+w.count("renew"), 150)
				lock.Heal()
				pass(time.Second)
				require.True(t, a.leads())
			})
		})
	}
}

func TestWarningIsLoggedOnceAndIsNoRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(memory.New("x"))
		// A renewal that only reads causes no watch event, but this store's would.
		w.set(unwatched(func(string, int) trouble { return trouble{} }))
		a := start(t, w, "a", untilCancelled)
		w.set(unwatched(func(_ string, n int) trouble {
			if n == 1 {
				return trouble{refuse: errDown}
			}
			return trouble{warning: errors.New("out of space")}
		}))
		pass(time.Minute)
		require.Equal(t, []int{1, 0}, []int{a.log.count("out of space"), a.log.count("succeed again")}, a.log.String())
	})
}

func TestDenialOfWhatWasAllowedIsLoggedOnlyIfItLasts(t *testing.T) {
	for lasts, lines := range map[time.Duration]int{3 * time.Second: 0, 8 * time.Second: 1} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			a := start(t, lock, "a", untilCancelled)
			pass(5 * time.Second)
			lock.Fail(&driver.DeniedError{Verb: "update", Resource: "leases"})
			pass(lasts)
			lock.Heal()
			pass(time.Minute)
			require.Equal(t, []int{lines, lines}, []int{a.log.count("denied"), a.log.count("succeed again")}, a.log.String())
		})
	}
}
