package pace

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine/tick"
)

// Overlap is what is known about a store's writes that need no exact version.
type Overlap struct {
	// Proven is set once one has succeeded.
	Proven bool
	// deniedUntil is when to try again, in case the permission has been granted.
	deniedUntil time.Duration
	// told is set once a denial was reported, and excused once one was put down to a restart.
	told, excused bool
}

// Likely is false while a denied permission is being tried again.
func (o *Overlap) Likely() bool { return o.Proven || !o.told }

// Denied reports whether writes must do without the permission for now.
func (o *Overlap) Denied(t *tick.Tick) bool { return t.Now < o.deniedUntil }

// Deny notes a denial, and reports whether it is news of a missing permission. failing
// says that other requests have just failed.
func (o *Overlap) Deny(t *tick.Tick, failing bool) (news bool) {
	if o.Proven || failing && !o.told && !o.excused {
		*o = Overlap{deniedUntil: t.Now + t.StartUpTime(), told: o.told, excused: true}
		return false
	}
	news = !o.told
	*o = Overlap{deniedUntil: t.Now + tick.AskAgainAfter, told: true}
	return news
}
