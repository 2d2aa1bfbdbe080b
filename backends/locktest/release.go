package locktest

import "github.com/leasehold/leasehold/election/driver"

func releaseKeepsToken(f *fixture) {
	a := f.leader("a")
	a.renew()
	for _, seen := range []driver.Observation{a.release(), f.get()} {
		f.Equal(driver.Released, seen.State, "State")
		f.Empty(seen.Holder, "Holder")
		f.False(seen.Alive, "Alive")
		f.Equal(a.Token, seen.Token, "Token")
		f.GreaterOrEqual(seen.Duration, a.Duration, "Duration")
	}
	f.NoError(f.claimant("b").acquire(a.seen).err, "Acquire on what Release returned")
}

func releaseRacesRenewals(f *fixture) {
	for range 4 {
		a := f.leader("a")
		results := together(append(a.renewals(3), a.prepare(driver.Conn.Release, a.seen, true))...)
		for _, result := range results[:3] {
			f.applied(result)
		}
		if a.stored(results[3], "a release") {
			f.Equal(driver.Released, f.get().State, "a renewal undid a release")
		}
	}
}

func writesAfterRelease(f *fixture) {
	a := f.leader("a")
	held := a.renew()
	a.release()
	a.seen = held
	a.shutOut("after the release")
}

func writesAfterTakeover(f *fixture) {
	// Only the id tells the claims apart, as with a restart or a twin.
	first := f.leader("a")
	first.renew()
	second := f.leader("a")
	first.shutOut("after a takeover")

	held := second.renew()
	second.release()
	first.shutOut("after a later claim's release")

	third := f.leader("a")
	second.seen = held
	second.shutOut("after a release and a new claim")
	third.renew()
}
