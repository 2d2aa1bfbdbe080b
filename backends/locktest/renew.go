package locktest

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// history holds what the renewals of one claim have left behind.
type history []driver.Observation

// add requires that a standby would notice the renewal that left seen.
func (h *history) add(f *fixture, seen driver.Observation) {
	f.t.Helper()
	for _, earlier := range *h {
		if seen.Equal(&earlier.Record) {
			f.True(seen.Alive && earlier.Alive, "a renewal left a record that was there before, and not Alive throughout: %+v", seen.Record)
		}
	}
	*h = append(*h, seen)
}

func renewalsShow(f *fixture) {
	// The second period puts all renewals within one second.
	for _, period := range []time.Duration{2 * time.Second, 10 * time.Millisecond} {
		a := f.claimant("a")
		a.Period = period
		a.takeOver()
		past := history{a.seen}
		for range 6 {
			seen := a.renew()
			past.add(f, seen)
			if !seen.Alive {
				f.Equal(a.seq, seen.Seq, "Seq")
			}
			f.unchanged(seen, "reading what Renew returned")
		}
	}
}

// A claim lengthens its duration on learning of a deleted record with a longer one.
func renewalStoresDuration(f *fixture) {
	a := f.leader("a")
	a.renew()
	for _, overlap := range []bool{false, true} {
		a.Duration *= 2
		f.NoError(a.prepare(driver.Conn.Renew, a.seen, overlap)().err, "Renew by the holder, Overlap %t", overlap)
		a.seen = f.get()
		a.holds(a.seen)
	}
}

func renewalRacesTakeover(f *fixture) {
	for round := range 6 {
		a, b := f.leader("a"), f.claimant("b")
		results := together(a.prepare(driver.Conn.Renew, a.seen, round%2 == 0), b.prepare(driver.Conn.Acquire, a.seen, false))
		renewed, taken := f.applied(results[0]), f.applied(results[1])
		f.True(renewed || taken, "a renewal and a takeover were both refused")
		f.False(renewed && taken && !a.seen.Alive, "a renewal and a takeover on the record before it both succeeded")
		if taken {
			b.holds(f.get())
		} else {
			a.holds(f.get())
		}
	}
}

func overlappingRenewals(f *fixture) {
	a := f.leader("a")
	f.overlapped(a, together(a.renewals(6)...))
}

func reorderedRenewals(f *fixture) {
	a := f.leader("a")
	var results []outcome
	for _, send := range slices.Backward(a.renewals(4)) {
		results = append(results, send())
	}
	f.overlapped(a, results)
}

// renewals prepares n overlapping renewals on one basis.
func (c *claimant) renewals(n int) (calls []func() outcome) {
	for range n {
		calls = append(calls, c.prepare(driver.Conn.Renew, c.seen, true))
	}
	return calls
}

func (f *fixture) overlapped(c *claimant, results []outcome) {
	past := history{c.seen}
	for _, result := range results {
		if c.stored(result, "a renewal") {
			c.holds(result.seen)
			past.add(f, result.seen)
		}
	}
	f.Greater(len(past), 1, "no renewal succeeded")
	c.seen = f.get()
	past.add(f, c.renew())
}

func revisionsRise(f *fixture) {
	states := []driver.Observation{f.get()}
	for range 2 {
		a := f.leader("a")
		states = append(states, a.seen)
		states = append(states, f.get(), a.renew(), a.renew(), f.get(), a.release(), f.get())
	}
	for i, seen := range states[1:] {
		f.NotZero(seen.Revision, "Revision of a %s record", seen.State)
		f.Equal(states[1].Origin, seen.Origin, "Origin of an object that was never deleted")
		f.follows(states[i], seen)
	}
}

// follows requires that the revisions put later after earlier.
func (f *fixture) follows(earlier, later driver.Observation) {
	f.t.Helper()
	if later.Equal(&earlier.Record) && later.Alive == earlier.Alive {
		f.GreaterOrEqual(later.Revision, earlier.Revision, "Revision of the same state, seen later")
	} else {
		f.Greater(later.Revision, earlier.Revision, "Revision of a later state")
	}
}
