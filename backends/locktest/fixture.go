package locktest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
)

// reporter is the part of testing.T that the checks use.
type reporter interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Skip(args ...any)
	Fatalf(format string, args ...any)
}

var errStuck = errors.New("the call did not return after its context ended")

// fixture is the state of one check.
type fixture struct {
	*require.Assertions
	Subject
	t reporter
	// ctx ends at the time limit, and abandon a little later.
	ctx, abandon context.Context
	// reader is a connection that no claim writes on.
	reader driver.Conn
	claims uint64
	stuck  atomic.Bool
}

func newFixture(t reporter, subject Subject, limit time.Duration) *fixture {
	f := &fixture{Assertions: require.New(t), Subject: subject, t: t}
	if subject.Store == nil {
		t.Fatalf("Subject.Store is nil; set it to a new, empty store")
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	t.Cleanup(cancel)
	abandon, cancel := context.WithTimeout(context.Background(), limit+limit/4)
	t.Cleanup(cancel)
	f.ctx, f.abandon = ctx, abandon
	f.reader = f.dial(false)
	return f
}

func (f *fixture) dial(fresh bool) driver.Conn {
	conn := f.Store.Dial(fresh)
	f.t.Cleanup(func() {
		if !f.stuck.Load() {
			conn.Close()
		}
	})
	return conn
}

// needs fails a check of safety that can't run, because go test hides a skip.
func (f *fixture) needs(hook Hook, given bool) {
	f.t.Helper()
	if !given && !slices.Contains(f.Waive, hook) {
		f.t.Fatalf("this check of safety can't run: set Subject.%[1]s, or add locktest.%[1]s to Subject.Waive if that can't happen to your store", hook)
	}
	f.wants(hook, given)
}

func (f *fixture) wants(hook Hook, given bool) {
	if !given {
		f.t.Skip("needs Subject." + hook)
	}
}

// hooked keeps a hook's failure from being blamed on the store.
func (f *fixture) hooked(hook Hook, err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("Subject.%s failed, so the store went unchecked; repair the hook: %v", hook, err)
	}
}

// outcome is the result of a call.
type outcome struct {
	seen driver.Observation
	err  error
}

// call holds do to the time limit even if it ignores its context.
func (f *fixture) call(do func() (driver.Observation, error)) outcome {
	done := make(chan outcome, 1)
	go func() {
		seen, err := do()
		done <- outcome{seen, err}
	}()
	select {
	case result := <-done:
		return result
	case <-f.abandon.Done():
		f.stuck.Store(true)
		return outcome{err: errStuck}
	}
}

// together starts all the calls at once.
func together(calls ...func() outcome) []outcome {
	results := make([]outcome, len(calls))
	start := make(chan struct{})
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() {
			<-start
			results[i] = call()
		})
	}
	close(start)
	running.Wait()
	return results
}

func (f *fixture) get() driver.Observation {
	f.t.Helper()
	result := f.call(func() (driver.Observation, error) { return f.reader.Get(f.ctx) })
	f.NoError(result.err, "Get must succeed, whatever the store holds")
	return result.seen
}

// applied tells a success from a conflict, and fails on anything else.
func (f *fixture) applied(result outcome) bool {
	f.t.Helper()
	if result.err != nil {
		f.ErrorIs(result.err, driver.ErrConflict, "a write whose condition fails must return or wrap driver.ErrConflict")
	}
	return result.err == nil
}

// unchanged requires that the store still holds what before found.
func (f *fixture) unchanged(before driver.Observation, why string) {
	f.t.Helper()
	now := f.get()
	// A store may rewrite the record when it begins to vouch for the holder.
	vouched := now.Alive && now.State == before.State && now.Holder == before.Holder && now.Token == before.Token
	f.True(vouched || now.Equal(&before.Record), "%s: the record was %+v and is %+v", why, before.Record, now.Record)
}
