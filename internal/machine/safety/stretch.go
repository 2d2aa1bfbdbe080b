package safety

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Duration is the lease in force on this store.
func (v *View) Duration() time.Duration { return v.hold.duration }

// Promised is the time that the next write's window has to reach, or its lease won't be shortened.
func (v *View) Promised() time.Duration { return v.hold.promised }

// Stretches reports whether the open claim's lease may stretch on this store.
func (v *View) Stretches() bool {
	return v.candidate.timings.MaxLeaseDuration != 0 && (!v.hold.held || v.seen.MaxDuration != 0)
}

// lease applies rule 13.
func (v *View) lease(wish time.Duration, overlap bool) time.Duration {
	t := &v.candidate.timings
	if !v.Stretches() {
		return t.LeaseDuration
	}
	// It may land at any time, so it must not put a shorter lease under a later write.
	if overlap { // bug:late-write-shortens-the-lease
		return t.MaxLeaseDuration
	}
	return min(max(wish, t.LeaseDuration), t.MaxLeaseDuration)
}

// storedLease is the lease that w is known to have left. A store that doesn't keep the
// maximum makes no promise about late writes either.
func (v *View) storedLease(w *Sent, stored *driver.Observation) time.Duration {
	t := &v.candidate.timings
	if stored.MaxDuration == 0 {
		return t.LeaseDuration
	}
	duration := t.MaxLeaseDuration
	duration = min(duration, w.asked, stored.Duration) // bug:window-of-the-maximum
	return max(duration, t.LeaseDuration)
}
