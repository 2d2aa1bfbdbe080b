package locktest

import "github.com/leasehold/leasehold/election/driver"

// tamper changes a held record from outside. It returns the record before and
// after, once the holder has been found shut out and the watch has caught up.
func (f *fixture) tamper(what string, change func() error) (held, after driver.Observation) {
	a := f.leader("a")
	held = a.seen
	w := f.watch()
	w.await("the holder", like(held))
	f.hooked(Hook(what), change())

	after = f.get()
	a.shutOut("after " + what)
	f.ErrorIs(f.claimant("late").acquire(held).err, driver.ErrConflict, "Acquire on a basis from before %s", what)
	w.await("the effect of "+what, func(seen driver.Observation) bool { return seen.State == after.State && seen.Holder == after.Holder })
	return held, after
}

func deleted(f *fixture) {
	f.needs(Delete, f.Delete != nil)
	held, after := f.tamper("Delete", f.Delete)
	f.Equal(driver.Absent, after.State, "State")
	f.Empty(after.Origin, "Origin without an object")

	b := f.leader("b")
	if held.Origin != "" {
		f.NotEqual(held.Origin, b.seen.Origin, "Origin of a new object")
	}
	f.ErrorIs(f.claimant("late").acquire(held).err, driver.ErrConflict, "Acquire on a basis from the deleted object")
}

func blanked(f *fixture) {
	f.needs(Blank, f.Blank != nil)
	held, after := f.tamper("Blank", f.Blank)
	f.Equal(driver.Blanked, after.State, "State")
	f.Equal(held.Token, after.Token, "Token")
	f.leader("b").renew()
}

func garbled(f *fixture) {
	f.needs(Garble, f.Garble != nil)
	_, first := f.tamper("Garble", func() error { return f.Garble("one") })
	f.Equal(driver.Garbled, first.State, "State")
	f.unchanged(first, "reading garbage twice")

	// The garbage may be the renewals of a later version.
	f.hooked(Garble, f.Garble("two"))
	second := f.get()
	f.False(second.Equal(&first.Record), "different garbage reads as the same record")
	f.ErrorIs(f.claimant("late").acquire(first).err, driver.ErrConflict, "Acquire on earlier garbage")
	f.leader("b").renew()
}

func usurped(f *fixture) {
	f.needs(Usurp, f.Usurp != nil)
	const holder = "other_0123456789abcdef"
	held, after := f.tamper("Usurp", func() error { return f.Usurp(holder) })
	f.Equal(driver.Held, after.State, "State")
	f.Equal(holder, after.Holder, "Holder")
	f.False(after.Native, "Native, for a holder that only looks like a claim")
	f.Equal(held.Token, after.Token, "Token")
}

func editedBeside(f *fixture) {
	f.wants("Edit", f.Edit != nil)
	a := f.leader("a")
	f.hooked("Edit", f.Edit())
	f.unchanged(a.seen, "an edit beside the record")

	if !f.applied(a.prepare(driver.Conn.Renew, a.seen, true)()) {
		f.True(a.basic.Load(), "an edit beside the record stopped a renewal with Overlap")
	}
	a.seen = f.get()
	a.renew()
	a.release()
}
