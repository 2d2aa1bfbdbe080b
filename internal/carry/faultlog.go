package carry

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

// faultLog picks the failures of one store that are worth a line.
type faultLog struct {
	// These are of the current spell of failures. told is set once it has had a line.
	failing, writes, denied, told bool
	// excusedUntil ends the time in which denials are put down to a restart.
	excusedUntil time.Duration

	toldAt time.Duration
	// deniedVerb is the last denial that was told.
	deniedVerb string
	// budgetAt is when the allowance for lines is full again.
	budgetAt time.Duration
}

const (
	remindEvery = 5 * time.Minute
	// A store that fails now and then gets faultBurst lines, and then one per faultSpacing.
	faultBurst   = 3
	faultSpacing = 2 * time.Minute
)

func (f *faultLog) failed(now, startUpTime time.Duration, n *machine.Notice) (tell bool) {
	denial, denied := errors.AsType[*driver.DeniedError](n.Err)
	// A denial means little if it follows other failures, or successes of the same request.
	if denied && !f.denied {
		if f.excusedUntil = now; f.failing || n.Worked {
			f.excusedUntil += startUpTime
		}
	}
	news := !f.told || now >= f.toldAt+remindEvery || n.Op != machine.Get && !f.writes
	f.failing, f.writes, f.denied = true, f.writes || n.Op != machine.Get, denied

	switch newDenial := denied && denial.Verb != f.deniedVerb; {
	case denied && now < f.excusedUntil:
		return false
	case newDenial && now >= f.budgetAt-2*faultBurst*faultSpacing:
		f.deniedVerb = denial.Verb
	case !news || now < f.budgetAt-(faultBurst-1)*faultSpacing:
		return false
	}
	f.told, f.toldAt, f.budgetAt = true, now, max(f.budgetAt, now)+faultSpacing
	return true
}

// recovered keeps quiet if the store had to do without something, as all isn't well then.
func (f *faultLog) recovered(n *machine.Notice) (tell bool) {
	tell = f.told && n.Err == nil
	f.failing, f.writes, f.denied, f.told = false, false, false, false
	return tell
}
