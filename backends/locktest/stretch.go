package locktest

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

const (
	short   = 5 * time.Second
	longest = 2 * time.Minute
)

// stretcher returns a settled leader with a MaxDuration.
func (f *fixture) stretcher(duration time.Duration) *claimant {
	f.t.Helper()
	c := f.claimant("a")
	c.Duration, c.MaxDuration = duration, longest
	c.takeOver()
	if c.seen.MaxDuration == 0 && c.renew().MaxDuration == 0 && f.get().MaxDuration == 0 {
		f.t.Skip("the store doesn't keep MaxDuration, so no lease stretches on it")
	}
	c.settle()
	return c
}

// settle gives the store a moment to vouch for the holder, which may change the record.
func (c *claimant) settle() {
	for range 10 {
		if c.renew().Alive {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// resize stores a duration, on a current basis.
func (c *claimant) resize(duration time.Duration) {
	f := c.f
	f.t.Helper()
	for c.Duration = duration; ; {
		basis := f.get()
		if result := c.prepare(driver.Conn.Renew, basis, false)(); f.applied(result) {
			c.seen = result.seen
			c.holds(c.seen)
			f.Less(f.get().Duration, 2*duration, "Duration after a renewal for %s on a current basis", duration)
			return
		}
		now := f.get()
		f.False(now.Equal(&basis.Record), "a renewal for %s was refused on a current basis", duration)
	}
}

func maxDurationIsKept(f *fixture) {
	a := f.stretcher(short)
	kept := func(after string) {
		f.t.Helper()
		f.Equal(longest, a.seen.MaxDuration, "MaxDuration that %s returned", after)
		f.Equal(longest, f.get().MaxDuration, "MaxDuration after %s", after)
	}
	for _, duration := range []time.Duration{longest, short} {
		a.resize(duration)
		kept("Renew")
	}
	a.Duration = longest
	if result := a.prepare(driver.Conn.Renew, a.seen, true)(); f.applied(result) {
		a.seen = result.seen
		kept("Renew with Overlap")
	}
	a.release()
	kept("Release")
	a = f.claimant("b")
	a.MaxDuration = longest
	a.takeOver()
	kept("Acquire")
	f.Zero(f.leader("c").seen.MaxDuration, "MaxDuration of a later claim that has none")
}

func staleWriteNeverShortens(f *fixture) {
	a := f.stretcher(short)
	stale := a.seen
	a.resize(longest)
	for _, a.Duration = range []time.Duration{short, 4 * short, short / 2} {
		f.ErrorIs(a.prepare(driver.Conn.Renew, stale, false)().err, driver.ErrConflict, "Renew for %s on a basis from before a stretch", a.Duration)
		f.GreaterOrEqual(f.get().Duration, longest, "Duration after a refused renewal")
	}
	f.ErrorIs(a.prepare(driver.Conn.Release, stale, false)().err, driver.ErrConflict, "Release on a basis from before a stretch")

	// The duration is the basis's again, but the record isn't.
	stale = f.get()
	a.resize(short)
	a.resize(longest)
	a.Duration = short
	f.ErrorIs(a.prepare(driver.Conn.Renew, stale, false)().err, driver.ErrConflict, "a shrink on a basis from before another")
}

func overtakenShrinkIsRefused(f *fixture) {
	a := f.stretcher(longest)
	for _, overlap := range []bool{false, true} {
		basis := f.get()
		a.Duration = short
		shrink := a.prepare(driver.Conn.Renew, basis, false)
		a.Duration = longest
		f.NoError(a.prepare(driver.Conn.Renew, basis, overlap)().err, "Renew by the holder, Overlap %t", overlap)
		f.ErrorIs(shrink().err, driver.ErrConflict, "a shrink after a later renewal, Overlap %t", overlap)
	}
}

// afterUnseenShrink renews at the maximum, on a basis that says it is stored already.
func afterUnseenShrink(f *fixture, overlap bool) (*claimant, outcome) {
	a := f.stretcher(longest)
	stale := a.seen
	a.resize(short)
	a.Duration = longest
	return a, a.prepare(driver.Conn.Renew, stale, overlap)()
}

func overlapStretchesOnAnyBasis(f *fixture) {
	if a, result := afterUnseenShrink(f, true); a.stored(result, "a renewal") {
		a.holds(f.get())
	}
}

func renewalReturnsStoredDuration(f *fixture) {
	if _, result := afterUnseenShrink(f, false); f.applied(result) {
		f.Equal(f.get().Duration, result.seen.Duration, "Duration that Renew returned")
	}
}

func pastHasMaxDuration(f *fixture) {
	f.wantsHistory()
	f.stretcher(short)
	f.needs(Delete, f.Delete != nil)
	f.hooked(Delete, f.Delete())
	b := f.leader("b")
	f.GreaterOrEqual(b.lookBack(b.seen).Duration, longest, "Past.Duration must cover a deleted record's MaxDuration")
}
