package locktest

import (
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

func startsAbsent(f *fixture) {
	f.NotEmpty(f.Store.Name(), "Name")
	seen := f.get()
	f.Equal(driver.Absent, seen.State, "State")
	f.Empty(seen.Holder, "Holder")
	f.False(seen.Alive, "Alive")
}

func acquireStoresClaim(f *fixture) {
	a := f.leader("a")
	f.Equal(a.seq, a.seen.Seq, "Seq")
	f.WithinDuration(a.Acquired, a.seen.Acquired, time.Second, "Acquired")
	f.WithinDuration(a.Acquired, a.seen.Renewed, time.Second, "Renewed")
	f.unchanged(a.seen, "reading what Acquire returned")

	b := f.leader("b")
	f.Greater(b.seen.Transitions, a.seen.Transitions, "Transitions after a change of holder")
	f.Equal(b.seen.Transitions, b.renew().Transitions, "Transitions after a renewal")
}

func acquireRace(f *fixture) {
	f.race()           // for an absent record
	f.race().release() // for a held one
	f.race().renew()   // for a released one
	f.race()           // for a renewed one
}

// race has many claims acquire on one basis, and returns the only winner.
func (f *fixture) race() *claimant {
	racers := make([]*claimant, 6)
	for i := range racers {
		racers[i] = f.claimant("twin")
	}
	for {
		basis := f.get()
		var calls []func() outcome
		for _, c := range racers {
			calls = append(calls, c.prepare(driver.Conn.Acquire, basis, false))
		}
		var winner *claimant
		for i, result := range together(calls...) {
			if f.applied(result) {
				f.True(winner == nil, "two claims acquired one %s record", basis.State)
				winner = racers[i]
				winner.seen = result.seen
			}
		}
		if winner != nil {
			winner.holds(f.get())
			return winner
		}
		f.movedOn(basis)
	}
}

func acquireOnStaleBasis(f *fixture) {
	late := f.claimant("late")
	past := []driver.Observation{f.get()}
	refused := func(event string) {
		now := f.get()
		for _, basis := range past {
			if basis.Alive && basis.Equal(&now.Record) {
				continue
			}
			f.ErrorIs(late.acquire(basis).err, driver.ErrConflict, "Acquire on a %s record from before %s", basis.State, event)
		}
		f.unchanged(now, "refused Acquire")
		past = append(past, now)
	}
	a := f.leader("a")
	refused("an acquisition")
	a.renew()
	refused("a renewal")
	a.release()
	refused("a release")
	f.leader("a").release()
	refused("a whole term")
}

func identities(f *fixture) {
	for _, identity := range []string{
		"_", "pod_7_", "a_0000c1a100000001", " two  words ", `"quoted" 'and' \back\`, `","holder":"x`,
		"ns/pod~1~0", "<script>&amp;</script>", "%s %00 ${HOME}", "line\nbreak\ttab", "узел-节点-🗝\u2028", strings.Repeat("long", 63),
	} {
		c := f.leader(identity)
		c.renew()
		seen := f.get()
		c.holds(seen)
		f.Equal(identity, seen.Identity(), "Identity")
		// A write that overlaps finds its claim by the holder, which may need quoting.
		f.NoError(c.prepare(driver.Conn.Release, seen, true)().err, "Release by %q", identity)
	}
}
