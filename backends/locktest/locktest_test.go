package locktest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
)

func TestSoundStoresPass(t *testing.T) {
	for name, vary := range variants {
		t.Run(name, func(t *testing.T) {
			TestStore(t, func(*testing.T) Subject {
				p := newPliant()
				vary(p)
				return p.subject()
			})
		})
	}
}

// unwatched hides the Watch and LookBack methods of a store's connections.
type unwatched struct{ driver.Store }

func (u unwatched) Dial(fresh bool) driver.Conn { return struct{ driver.Conn }{u.Store.Dial(fresh)} }

func TestStoreWithoutWatchOrHistoryPassesWithItsHooksWaived(t *testing.T) {
	TestStore(t, func(*testing.T) Subject {
		return Subject{Store: unwatched{newPliant()}, Waive: []Hook{Delete, Blank, Garble, Usurp, Stall}}
	})
}

func TestSafetyCheckWithoutItsHookFails(t *testing.T) {
	for check, hook := range map[string]string{
		"Deleted": "Delete", "Blanked": "Blank", "Garbled": "Garble", "Usurped": "Usurp", "StalledCalls": "Stall",
		"DeletedLockHasAPast": "Delete", "WipedLockHasAPast": "Wipe",
	} {
		p := newPliant()
		acquireRevives(p)
		failures := failuresOf(t, check, Subject{Store: p})
		require.Len(t, failures, 1, check)
		require.Contains(t, failures[0], "set Subject."+hook)
	}
}

func TestFailingHookIsNotBlamedOnTheStore(t *testing.T) {
	failures := failuresOf(t, "Deleted", Subject{Store: newPliant(), Delete: func() error { return errors.New("no access") }})
	require.Equal(t, []string{"Subject.Delete failed, so the store went unchecked; repair the hook: no access"}, failures)
}

func TestBrokenStoresFail(t *testing.T) {
	for _, flaw := range flaws {
		t.Run(flaw.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPliant()
				defer p.lock.Heal()
				flaw.plant(p)
				failures := failuresOf(t, flaw.check, p.subject())
				require.NotEmpty(t, failures, "%s let it pass", flaw.check)
				require.Regexp(t, `To pass: \w`, failures[0])
				require.Empty(t, failuresOf(t, flaw.check, newPliant().subject()), "%s fails a sound store too", flaw.check)
			})
		})
	}
}

func TestTamperingThatReadsAsFreeFails(t *testing.T) {
	for _, check := range []string{"Blanked", "Garbled", "Usurped", "EditedBeside"} {
		p := newPliant()
		release := func() error {
			_, err := p.sound.Release(t.Context(), p.now(), driver.Write{Claim: driver.Claim{Holder: p.now().Holder}})
			return err
		}
		withText := func(string) error { return release() }
		require.NotEmpty(t, failuresOf(t, check, Subject{Store: p, Blank: release, Edit: release, Garble: withText, Usurp: withText}), check)
	}
}

func TestWatchThatDiesQuietlyFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPliant()
		// Only the watch goes through this client, and it is never healed.
		watching := p.lock.Client()
		p.watch = watching.Stores()[0].Dial(false).(driver.Watcher).Watch
		require.NotEmpty(t, failuresOf(t, "WatchRecovers", Subject{Store: p, Disconnect: func() error { watching.Hang(); return nil }}))
	})
}

// failuresOf runs one check, and returns what it would have failed a test with.
func failuresOf(t *testing.T, name string, subject Subject) []string {
	i := slices.IndexFunc(checks, func(c check) bool { return c.name == name })
	require.NotEqual(t, -1, i, "no check is called %s", name)
	r := &recorder{}
	var running sync.WaitGroup
	running.Go(func() { checks[i].try(r, subject) })
	running.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return r.failures
}

type recorder struct {
	failures []string
	cleanups []func()
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}
func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}
func (r *recorder) Cleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }
func (r *recorder) FailNow()               { runtime.Goexit() }
func (r *recorder) Skip(...any)            { runtime.Goexit() }
func (r *recorder) Helper()                {}
