package safety

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Cause says why a term ended, or what was done to a record.
type Cause uint8

// The causes.
const (
	// Finished: the work returned while its term was valid.
	Finished Cause = iota
	// Lapsed: no write was confirmed in time.
	Lapsed
	// Deposed: the record names another holder.
	Deposed
	// Deleted: the record vanished.
	Deleted
	// Overwritten: the record was blanked or garbled.
	Overwritten
	// Rewound: the record went back to an earlier state.
	Rewound
)

func (c Cause) String() string {
	return [...]string{"finished", "lapsed", "deposed", "deleted", "overwritten", "rewound"}[c]
}

// tampering returns zero if an election could have led from prev to the newest state.
func (v *View) tampering(prev *driver.Observation, rewound bool) Cause {
	next, existed := v.seen, prev.State != driver.Absent
	switch {
	case existed && (next.State == driver.Absent || prev.Origin != "" && next.Origin != prev.Origin):
		return Deleted
	case next.State == driver.Blanked || next.State == driver.Garbled:
		return Overwritten
	case rewound || existed && next.Token < prev.Token: // bug:overlook-restore
		return Rewound
	case next.State != driver.Absent && next.Token != prev.Token && 0 < next.Token && next.Token < v.maxToken: // bug:overlook-restore
		return Rewound
	}
	return 0
}

// tampered applies rule 11. The holder of lost learns of the change only with its next
// renewal, and works on until its term lapses if that fails.
func (v *View) tampered(now time.Duration, lost *driver.Observation, rewound bool) (news Cause) {
	cause := v.tampering(lost, rewound)
	if cause == 0 {
		return 0
	}
	// Another library's holder that the store vouched for has no other way to go.
	if now >= v.distrustUntil && (lost.Native || !lost.Alive) {
		news = cause
	}
	var past driver.Past
	past.Note(&lost.Record)
	past.Note(&v.seen.Record)
	v.distrust(now, now, past.Duration)
	return news
}

// distrust keeps work off the store until a holder that was displaced by since, and
// asked others to wait for duration, has stopped.
func (v *View) distrust(now, since, duration time.Duration) {
	if v.distrustUntil <= now {
		v.distrustFor = 0
	}
	duration, v.candidate.unbroken = max(duration, v.displacedWait()), false
	v.distrustUntil, v.distrustFor = max(v.distrustUntil, since+duration), max(v.distrustFor, duration)
}

// displacedWait allows for a holder that stretched its lease unseen before it was displaced.
func (v *View) displacedWait() time.Duration {
	wait := v.candidate.timings.LeaseDuration
	wait = max(wait, v.longest) // bug:overlook-a-missed-stretch
	return wait
}

// TrustedAt is when no displaced holder can be at work any more.
func (v *View) TrustedAt() time.Duration { return max(v.distrustUntil, v.founding.unvouchedUntil) }

// DistrustedUntil is what TrustedAt becomes if the store vouches.
func (v *View) DistrustedUntil() time.Duration { return v.distrustUntil }

// founding follows a claim on a missing record (rule 12). The claim is stored first,
// so that no term can come and go between the look back and the claim.
type founding struct {
	// createSeq is that of the newest acquire that was sent on a missing record.
	createSeq uint64
	// claimed is the first sight of such a write, at claimedAt.
	claimed                   *driver.Observation
	claimedAt, unvouchedUntil time.Duration
}

// noteFounding takes the first sight of a claim of this Run, which is of its acquire.
// That may have landed long after the claim was given up.
func (v *View) noteFounding(now time.Duration) {
	if f := &v.founding; v.seen.Seq <= f.createSeq {
		f.claimed, f.claimedAt, f.unvouchedUntil = v.seen, now, now+v.displacedWait()
		v.candidate.unbroken = false
	}
}

// Unvouched returns the claim whose wait the store's history could cut short, or nil.
func (v *View) Unvouched(now time.Duration) *driver.Observation {
	if now >= v.founding.unvouchedUntil {
		return nil
	}
	return v.founding.claimed
}

// LookedBack takes the store's word on what came before claimed.
func (v *View) LookedBack(now time.Duration, claimed *driver.Observation, past driver.Past) {
	switch f := &v.founding; {
	case claimed != f.claimed || v.candidate.working:
	case past.Used: // bug:any-history-vouches
		v.maxToken = max(v.maxToken, past.Token+1)
		v.distrust(now, f.claimedAt, past.Duration)
	default:
		f.unvouchedUntil = 0
	}
}
