package locktest

import (
	"context"
	"errors"
	"fmt"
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

// claimant writes one claim, as an elector would.
type claimant struct {
	driver.Claim
	f    *fixture
	conn driver.Conn
	seq  uint64
	data string
	// seen is the result of the last write that had to succeed.
	seen  driver.Observation
	basic atomic.Bool
}

func (f *fixture) claimant(identity string) *claimant {
	f.claims++
	return &claimant{f: f, conn: f.dial(false), Claim: driver.Claim{
		Holder: fmt.Sprintf("%s_%016x", identity, 0xc1a1<<32+f.claims),
		// Too large for a float64, which would round it.
		Token:    1<<60 + f.claims,
		Duration: 14500 * time.Millisecond,
		Period:   2 * time.Second,
		Acquired: time.Date(2030, time.March, 4, 5, 6, 7, 123456789, time.UTC),
	}}
}

// leader returns a new claim that holds the record.
func (f *fixture) leader(identity string) *claimant {
	f.t.Helper()
	c := f.claimant(identity)
	c.takeOver()
	return c
}

// verb is driver.Conn.Acquire, Renew or Release.
type verb func(driver.Conn, context.Context, driver.Observation, driver.Write) (driver.Observation, error)

func (c *claimant) next(overlap bool) driver.Write {
	c.seq++
	return driver.Write{Claim: c.Claim, Seq: c.seq, Time: c.Acquired.Add(time.Duration(c.seq-1) * c.Period), Overlap: overlap, Data: c.data}
}

// prepare numbers a write now, to be sent later and from any goroutine.
func (c *claimant) prepare(do verb, basis driver.Observation, overlap bool) func() outcome {
	w := c.next(overlap)
	return func() outcome {
		for {
			if c.basic.Load() {
				w.Basic, w.Overlap = true, false
			}
			result := c.f.call(func() (driver.Observation, error) { return do(c.conn, c.f.ctx, basis, w) })
			if w.Basic || !optional(result.err) {
				return result
			}
			c.basic.Store(true)
		}
	}
}

func optional(err error) bool {
	denied, ok := errors.AsType[*driver.DeniedError](err)
	return ok && denied.Optional
}

// unoffered reports whether err says that there is no watch, or no history.
func unoffered(err error) bool { return optional(err) || errors.Is(err, errors.ErrUnsupported) }

func (c *claimant) acquire(basis driver.Observation) outcome {
	return c.prepare(driver.Conn.Acquire, basis, false)()
}

// takeOver acquires whatever the store holds.
func (c *claimant) takeOver() {
	c.f.t.Helper()
	for {
		basis := c.f.get()
		result := c.acquire(basis)
		if c.f.applied(result) {
			c.seen = result.seen
			c.holds(c.seen)
			return
		}
		c.f.movedOn(basis)
	}
}

// movedOn requires a reason for the refusal of every Acquire on basis.
func (f *fixture) movedOn(basis driver.Observation) {
	f.t.Helper()
	now := f.get()
	f.True(now.Alive && !now.Equal(&basis.Record), "Acquire was refused on a current basis: %+v", basis.Record)
}

func (c *claimant) renew() driver.Observation {
	c.f.t.Helper()
	c.must("Renew", driver.Conn.Renew)
	c.holds(c.seen)
	return c.seen
}

func (c *claimant) release() driver.Observation {
	c.f.t.Helper()
	c.must("Release", driver.Conn.Release)
	c.f.Equal(driver.Released, c.seen.State, "Release must return the Released record that it left")
	return c.seen
}

func (c *claimant) must(name string, do verb) {
	c.f.t.Helper()
	result := c.prepare(do, c.seen, false)()
	c.f.NoError(result.err, "%s by the holder", name)
	c.seen = result.seen
}

// holds requires that seen shows this claim.
func (c *claimant) holds(seen driver.Observation) {
	f := c.f
	f.t.Helper()
	f.Equal(driver.Held, seen.State, "State must be Held after a claim's write")
	f.Equal(c.Holder, seen.Holder, "Holder must be Write.Holder, unchanged")
	f.True(seen.Native, "Native must be set for a holder that this store wrote")
	f.Equal(c.Token, seen.Token, "Token must be Write.Token, in all 64 bits")
	f.GreaterOrEqual(seen.Duration, c.Duration, "Duration may only be rounded up")
	f.True(seen.Seq > 0 && seen.Seq <= c.seq, "Seq must be that of a write, but %d belongs to none of the %d so far", seen.Seq, c.seq)
}

// shutOut requires that no renewal or release of this claim has any effect.
func (c *claimant) shutOut(why string) {
	f := c.f
	f.t.Helper()
	before := f.get()
	for _, overlap := range []bool{false, true} {
		f.ErrorIs(c.prepare(driver.Conn.Renew, c.seen, overlap)().err, driver.ErrConflict, "Renew %s, Overlap %t", why, overlap)
		f.ErrorIs(c.prepare(driver.Conn.Release, c.seen, overlap)().err, driver.ErrConflict, "Release %s, Overlap %t", why, overlap)
	}
	f.unchanged(before, "refused writes "+why)
}
