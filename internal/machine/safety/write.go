package safety

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// hold is the open claim's progress on one store.
type hold struct {
	// held is set once the store was seen to name the claim.
	held bool
	// confirmed is the send time of the newest confirmed write, and deadline the end of its window.
	confirmed, deadline time.Duration
	// duration is the shortest lease of that write and those since.
	duration time.Duration
	// promised is the latest deadline that any write could give, and lastAsked the last one's lease.
	promised, lastAsked time.Duration
	// unconfirmed are the writes that were sent after it, oldest first.
	unconfirmed []Sent
}

// Sent is a write of the open claim.
type Sent struct {
	Seq     uint64
	At      time.Duration
	Overlap bool
	// asked is its lease, and shortest the least of that and later writes'.
	asked, shortest time.Duration
}

// Confirmation is a write that the store is known to have applied. Its Seq is zero if
// there is none.
type Confirmation struct {
	Sent
	// Overtook is set if an earlier write was still unconfirmed.
	Overtook bool
}

// Write is a conditional write that may be sent. Only its Time, Card and Basic are the sender's to set.
type Write struct {
	driver.Write
	Basis *driver.Observation
	Query Query
}

// Held reports whether the store was seen to name the open claim.
func (v *View) Held() bool { return v.hold.held }

// Confirmed is the send time of the open claim's newest confirmed write.
func (v *View) Confirmed() time.Duration { return v.hold.confirmed }

// Deadline is how far this store carries a term (rules 1 and 2).
func (v *View) Deadline() time.Duration { return v.hold.deadline }

func (v *View) window(duration time.Duration) time.Duration {
	t := v.candidate.timings.Stretched(duration)
	window := t.LeaseDuration
	window -= t.StopMargin() // bug:no-stop-margin
	return window
}

// MayAcquire reports whether the open claim may take the store now. It may not if a
// whole term came and went since its token was chosen, which would then be too low.
func (v *View) MayAcquire(now time.Duration) bool {
	_, reason := v.TakeableAt(now)
	return v.candidate.open && !v.hold.held && reason == Free && v.maxToken < v.candidate.claim.Token
}

// Acquire may be repeated until the outcome is known. All copies depend on a version,
// so at most one is applied to it.
func (v *View) Acquire(now, duration time.Duration) (Write, bool) {
	if !v.MayAcquire(now) {
		return Write{}, false
	}
	w := v.send(now, duration, false)
	if v.seen.State == driver.Absent {
		v.founding.createSeq = w.Seq
	}
	return w, true
}

// Renew fails unless the store is held. duration is a wish, as it is for Acquire.
func (v *View) Renew(now, duration time.Duration, overlap bool) (Write, bool) {
	if !v.hold.held {
		return Write{}, false
	}
	return v.send(now, duration, overlap), true
}

// ReleasableAt is from when a claim of this Run may be given back, or Never.
func (v *View) ReleasableAt() time.Duration {
	// While a claim is open it has either taken the store or is about to.
	if !v.own || v.candidate.open {
		return timing.Never
	}
	if v.candidate.working { // bug:release-under-the-work
		return timing.Never
	}
	// A release would invite others in while a displaced holder may still work.
	return v.TrustedAt() // bug:release-while-distrusted
}

// Release fails before ReleasableAt.
func (v *View) Release(now time.Duration, overlap bool) (Write, bool) {
	if now < v.ReleasableAt() {
		return Write{}, false
	}
	finished := driver.Claim{Holder: v.seen.Holder, Token: v.maxToken, Acquired: v.seen.Acquired}
	return v.write(now, finished, v.lease(0, overlap), overlap), true
}

func (v *View) send(now, wish time.Duration, overlap bool) Write {
	h, duration := &v.hold, v.lease(wish, overlap)
	// A shorter lease binds once it is sent, and a deadline that was given can't be taken back.
	if now+v.window(duration) < h.promised { // bug:shrink-under-the-deadline
		duration = h.lastAsked
	}
	h.promised, h.lastAsked, h.duration = now+v.window(duration), duration, min(h.duration, duration)
	for i := range h.unconfirmed {
		h.unconfirmed[i].shortest = min(h.unconfirmed[i].shortest, duration)
	}
	w := v.write(now, v.candidate.claim, duration, overlap)
	h.unconfirmed = append(h.unconfirmed, Sent{w.Seq, now, overlap, duration, duration})
	return w
}

// write makes no two alike, so that the sight of one says which it was.
func (v *View) write(now time.Duration, claim driver.Claim, duration time.Duration, overlap bool) Write {
	t := v.candidate.timings.Stretched(duration)
	if claim.Duration, claim.Period = duration, t.RetryPeriod; v.Stretches() {
		claim.MaxDuration = t.MaxLeaseDuration
	}
	// Should we die, the next candidate must wait as long as we would have.
	if now < v.distrustUntil {
		claim.Duration = max(claim.Duration, v.distrustFor)
	}
	if now < v.founding.unvouchedUntil || v.seen.State == driver.Absent {
		claim.Duration = max(claim.Duration, v.longest)
	}
	v.candidate.lastSeq++
	seq := v.candidate.lastSeq
	inherited := claim.Duration >= duration+time.Second
	return Write{driver.Write{Claim: claim, Seq: seq, Overlap: overlap, Inherited: inherited}, v.seen, Query{v.changes, seq, now}}
}

// Renewed takes the success of the renewal that was asked as q. A store that vouches
// for its holder renews without storing the Seq.
func (v *View) Renewed(now time.Duration, q Query, result *driver.Observation) Confirmation {
	return v.confirm(now, q.seq, result)
}

func (v *View) noteOwnWrite(now time.Duration, seen *driver.Observation) Confirmation {
	if c := v.candidate; c.open && seen.Holder == c.claim.Holder {
		if v.hold.held = true; seen.Native {
			return v.confirm(now, seen.Seq, seen)
		}
	}
	return Confirmation{}
}

// confirm applies rule 1.
func (v *View) confirm(now time.Duration, seq uint64, stored *driver.Observation) Confirmation {
	// A reply that was held up must not carry the term across a gap in which it was invalid.
	if v.candidate.Lapsed(now) {
		return Confirmation{}
	}
	h := &v.hold
	for _, w := range slices.Backward(h.unconfirmed) {
		if w.Seq == seq { // bug:any-sight-confirms-the-newest
			overtook := h.unconfirmed[0].At < w.At
			// Count from the send. A standby may have seen this write, and begun its
			// wait, long before the news reached us.
			h.confirmed = w.At // bug:count-from-the-reply
			duration := v.storedLease(&w, stored)
			h.deadline, h.duration = max(h.deadline, h.confirmed+v.window(duration)), min(w.shortest, duration)
			v.Forget(func(other Sent) bool { return other.At <= w.At })
			return Confirmation{w, overtook}
		}
	}
	return Confirmation{}
}

// Unconfirmed yields the writes that may yet move the deadline, oldest first.
func (v *View) Unconfirmed(yield func(Sent) bool) {
	for _, w := range v.hold.unconfirmed {
		if !yield(w) {
			return
		}
	}
}

// Forget gives up on the confirmation of some writes.
func (v *View) Forget(which func(Sent) bool) {
	// slices.DeleteFunc would move all that which refers to onto the heap, for every reply.
	kept := v.hold.unconfirmed[:0]
	for _, w := range v.hold.unconfirmed {
		if !which(w) {
			kept = append(kept, w)
		}
	}
	v.hold.unconfirmed = kept
}
