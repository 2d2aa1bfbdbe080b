// Package safety has all that the promise of one valid term at a time rests on. Its
// callers decide when to ask and how; as long as they report times and answers truly,
// no order of calls gives two terms. docs/architecture.md numbers the rules.
//
// A comment such as "bug:any-holder-is-us" marks where tests plant that bug.
package safety

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// View is what a candidate knows of one store: its newest state, and what follows
// from the states that came before.
type View struct {
	candidate *Candidate
	// seen is the newest state, and before the last that an earlier Run saw.
	seen, before *driver.Observation
	// changes counts the revisions that seen has gone through.
	changes  uint64
	maxToken uint64
	// longest is the greatest maximum lease that was configured or seen.
	longest time.Duration
	// own is set if the holder is a claim of this Run, and dead if it is proven dead.
	own, dead                   bool
	unchangedSince, holderSince time.Duration
	// No work may start before distrustUntil. distrustFor is the longest wait behind it.
	distrustUntil, distrustFor time.Duration

	founding founding
	hold     hold
}

// Query is the context in which something was asked of a store.
type Query struct {
	changes, seq uint64
	at           time.Duration
}

// News is what an observation meant.
type News struct {
	// Believed is unset for a state that is older than the newest known one.
	Believed, Changed, NewHolder bool
	// Rewound is set if the store's revisions went back.
	Rewound bool
	// Tampering is zero unless it gave away some that wasn't being waited out.
	Tampering Cause
	// Confirmed is the write that it showed, if that moved the deadline.
	Confirmed Confirmation
}

// Seen is the newest state, or nil.
func (v *View) Seen() *driver.Observation { return v.seen }

// Own reports whether the holder is a claim of this Run.
func (v *View) Own() bool { return v.own }

// UnchangedSince is when the record was first seen as it is.
func (v *View) UnchangedSince() time.Duration { return v.unchangedSince }

// HolderSince is when its holder was first seen.
func (v *View) HolderSince() time.Duration { return v.holderSince }

// Ask precedes a read or a watch.
func (v *View) Ask(now time.Duration) Query { return Query{changes: v.changes, at: now} }

// Current reports whether q was asked after the newest known state had arrived.
func (v *View) Current(q Query) bool { return q.changes == v.changes }

// Answered takes in the state that a read or a write returned.
func (v *View) Answered(now time.Duration, q Query, next *driver.Observation) News {
	return v.observe(now, next, v.Current(q))
}

// Watched takes in an event of the watch that q opened.
func (v *View) Watched(now time.Duration, q Query, first bool, next *driver.Observation) News {
	news := v.observe(now, next, false)
	// A watch that starts a whole term in the past may be on a restored store, where a
	// write could hide that before a read shows it.
	if first && !news.Believed && !v.hold.held && next.Token < v.seen.Token && v.holderSince <= q.at {
		news.Tampering = max(news.Tampering, v.tampered(now, next, true))
	}
	return news
}

func (v *View) observe(now time.Duration, next *driver.Observation, current bool) (news News) {
	// These hold however late the news comes.
	newToken := next.Token > v.maxToken
	v.maxToken = max(v.maxToken, next.Token) // bug:token-from-the-clock
	if next.MaxDuration <= driver.MaxPastDuration {
		v.longest = max(v.longest, next.MaxDuration)
	}
	news.Confirmed = v.noteOwnWrite(now, next)

	prev := v.seen
	older := prev != nil && next.Revision < prev.Revision
	if older && !current {
		// An earlier revision with a later token: the store was restored between the two.
		if newToken {
			news.Tampering = v.tampered(now, next, true)
		}
		return news
	}
	if prev == nil || next.Revision != prev.Revision {
		v.changes++
	}
	v.seen, news.Believed = next, true
	news.Changed = prev == nil || next.Alive != prev.Alive || next.Origin != prev.Origin || !next.Equal(&prev.Record)
	news.NewHolder = prev == nil || next.Holder != prev.Holder || next.Native != prev.Native

	// A current answer with a lower revision can only come from a restored store.
	last := cmp.Or(prev, v.before)
	rewound := last != nil && next.Revision != 0 && next.Revision < last.Revision
	if last != nil && (news.Changed || rewound) {
		news.Tampering = v.tampered(now, last, rewound)
	}
	news.Rewound = rewound && prev != nil
	if news.Changed {
		v.unchangedSince = now // bug:renewal-leaves-the-wait-running
	}
	if news.NewHolder {
		v.noteHolder(now)
	}
	return news
}

func (v *View) noteHolder(now time.Duration) {
	v.own = strings.HasPrefix(v.seen.Holder, v.candidate.holderPrefix) // bug:any-holder-is-us
	v.dead, v.holderSince, v.unchangedSince = false, now, now
	if v.own {
		v.noteFounding(now) // bug:missing-record-is-new
	} else {
		v.candidate.unbroken = false // bug:unbroken-by-others
	}
}

// ProvenDead takes this host's word that no work runs under holder.
func (v *View) ProvenDead(holder string) {
	if holder == v.seen.Holder { // bug:proof-of-another-holder
		v.dead = true
	}
}

// FullWait is how long the record must stand unchanged (rule 8).
func (v *View) FullWait() time.Duration {
	wait := v.candidate.timings.LeaseDuration
	wait = max(wait, min(v.seen.Duration, 2*timing.Longest)) // bug:wait-own-duration
	if v.seen.State == driver.Blanked || v.seen.State == driver.Garbled {
		wait = max(wait, v.displacedWait())
	}
	return wait
}

// Waitable reports whether the record has a holder that only time can displace.
func (v *View) Waitable() bool {
	return v.seen != nil && v.seen.State == driver.Held && !v.own && !v.dead
}

// TakeableAt says from when the record may be claimed, if it stays as it was last
// seen, and why not sooner (rules 8, 10 and 11).
func (v *View) TakeableAt(now time.Duration) (time.Duration, Reason) {
	seen := v.seen
	at, reason := time.Duration(0), Free
	switch {
	case seen == nil:
		return timing.Never, Unread
	case v.maxToken == math.MaxUint64:
		return timing.Never, TokensSpent
	case v.own || v.dead:
		// No work runs under this holder: no claim is opened while our own does.
	case seen.Alive: // bug:wait-while-vouched-for
		return timing.Never, Occupied
	case seen.State == driver.Absent || seen.State == driver.Released:
	case seen.State == driver.Held:
		at, reason = v.unchangedSince+v.FullWait(), Occupied
	default:
		at, reason = v.unchangedSince+v.FullWait(), Unclear
	}
	// A missing record is claimed at once, as its wait counts only from then (rule 12).
	if v.TrustedAt() > at && seen.State != driver.Absent && !v.own {
		at, reason = v.TrustedAt(), Distrusted
	}
	if at <= now {
		return 0, Free
	}
	return at, reason
}

// Reason says why a candidate may not take a store, or work under it, yet.
type Reason uint8

// The reasons.
const (
	// Free: nothing stands in the way.
	Free Reason = iota
	// Unread: the store has yet to answer.
	Unread
	// Occupied: the holder has to release or stop renewing.
	Occupied
	// Unclear: the record is blanked or garbled, and is waited out.
	Unclear
	// Distrusted: the record was tampered with, and its holder may not know.
	Distrusted
	// Missing: our claim is on a record that was missing, and may have had a holder.
	Missing
	// StandingBack: a claim came to nothing, so others get their turn. It is not for safety.
	StandingBack
	// TokensSpent: the stored token is the greatest that there is.
	TokensSpent
)
