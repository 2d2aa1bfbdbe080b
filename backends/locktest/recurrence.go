package locktest

import "github.com/leasehold/leasehold/election/driver"

// A store that counts versions gives the same numbers again after it has lost some.
func versionsOutliveDeletion(f *fixture) {
	f.needs(Delete, f.Delete != nil)
	f.versionsNeverRecur(Delete, f.Delete)
}

func versionsOutliveRestore(f *fixture) {
	f.wants("Backup", f.Backup != nil)
	f.leader("early").release()
	restore, err := f.Backup()
	f.hooked("Backup", err)
	f.versionsNeverRecur("Backup", restore)
}

func (f *fixture) versionsNeverRecur(hook Hook, lose func() error) {
	a := f.leader("a")
	lost := []driver.Observation{a.seen, a.renew(), a.renew()}
	f.hooked(hook, lose())
	b, late := f.leader("b"), f.claimant("late")
	for range lost {
		for _, basis := range lost {
			f.ErrorIs(late.acquire(basis).err, driver.ErrConflict, "Acquire on a version that was lost")
			f.ErrorIs(a.prepare(driver.Conn.Renew, basis, false)().err, driver.ErrConflict, "Renew on a version that was lost")
		}
		b.renew()
	}
}
