package locktest

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

const noHistory = "the store offers no history, so a missing record is waited out"

func (f *fixture) wantsHistory() {
	if _, ok := f.reader.(driver.Historian); !ok {
		f.t.Skip(noHistory)
	}
}

// lookBack asks what came before claimed, which the claim's Acquire returned.
func (c *claimant) lookBack(claimed driver.Observation) driver.Past {
	f := c.f
	f.t.Helper()
	var past driver.Past
	err := f.call(func() (_ driver.Observation, err error) {
		past, err = c.conn.(driver.Historian).LookBack(f.ctx, claimed)
		return claimed, err
	}).err
	if unoffered(err) {
		f.t.Skip(noHistory)
	}
	f.NoError(err, "LookBack")
	return past
}

func newLockHasNoPast(f *fixture) {
	f.wantsHistory()
	a := f.leader("a")
	claimed := a.seen
	f.Zero(a.lookBack(claimed), "the past of a new lock")
	a.renew()
	f.Zero(a.lookBack(claimed), "the past of a new lock, once its first claim has been renewed")
}

func deletedLockHasAPast(f *fixture) { f.remembers(Delete, f.Delete) }

func wipedLockHasAPast(f *fixture) { f.remembers(Wipe, f.Wipe) }

// remembers removes two records in turn. The first has the longer duration, and its
// holder may still be at work when the second goes.
func (f *fixture) remembers(hook Hook, remove func() error) {
	f.wantsHistory()
	f.needs(hook, remove != nil)
	first := f.claimant("a")
	first.Duration = time.Hour
	first.takeOver()
	last := first
	for range 2 {
		f.hooked(hook, remove())
		f.Equal(driver.Absent, f.get().State, "State after %s", hook)
		next := f.leader("b")
		past := next.lookBack(next.seen)
		f.True(past.Used, "the store vouches for a lock that was held until %s", hook)
		f.Equal(last.Token, past.Token, "Past.Token must be the greatest before the claim")
		f.GreaterOrEqual(past.Duration, first.Duration, "Past.Duration must be the greatest before the claim")
		last = next
	}
}
