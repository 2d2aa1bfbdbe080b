// Package follow decides when to read and watch a record, so that a view of it stays
// current (rule 9), and tells a holder that lives from one that may not.
package follow

import (
	"cmp"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// Follower keeps one view current.
type Follower struct {
	t    *tick.Tick
	view *safety.View

	// Stale is set while there is reason to think that the view is out of date.
	Stale                    bool
	seenAt, lastRead, readAt time.Duration
	Watch                    Watch

	// lives is set once the holder has given a sign of life, and local while it is
	// known to run on this host.
	lives, local bool
	probeAt      time.Duration
	// troubled is set while our own requests fail or go unanswered, and graceUntil is how
	// long the holder then gets to be heard.
	troubled   bool
	graceUntil time.Duration
	// failedPromptly is set if the last read failed at once.
	failedPromptly bool
}

// New returns a follower that has yet to read.
func New(t *tick.Tick, view *safety.View) Follower {
	return Follower{t: t, view: view, Stale: true, lastRead: timing.LongAgo, probeAt: timing.Never, Watch: NewWatch(t)}
}

// SeenAt is when the view was last confirmed or changed.
func (f *Follower) SeenAt() time.Duration { return f.seenAt }

// LastRead is when the last read was sent.
func (f *Follower) LastRead() time.Duration { return f.lastRead }

// MarkStale has the record read after grace, unless news comes first.
func (f *Follower) MarkStale(grace time.Duration) {
	if !f.Stale {
		f.Stale, f.readAt = true, max(f.t.Now+grace, f.lastRead+f.t.LeastGap())
	}
}

// CutOff notes that a read has failed, or is overdue.
func (f *Follower) CutOff() {
	f.Stale, f.troubled, f.failedPromptly = true, f.view.Seen() != nil, f.t.Now < f.lastRead+f.t.RetryPeriod/8
}

// Troubled reports whether a read has failed, with no news since.
func (f *Follower) Troubled() bool { return f.troubled }

// GraceUntil leaves a holder time to be heard after an outage that it may have shared (rule 14).
func (f *Follower) GraceUntil() time.Duration { return f.graceUntil }

// NextRead is when a candidate that writes nothing has to read.
func (f *Follower) NextRead() time.Duration {
	period, answered := f.t.RetryPeriod, f.seenAt >= f.lastRead
	switch {
	case f.troubled && f.failedPromptly && f.Watch.Live() && f.view.Waitable() && !f.view.Seen().Alive:
		// The store is ailing, and the watch will tell when it is back. Only a takeover can't wait for that.
		return max(f.readAt, (f.lastRead+f.view.UnchangedSince()+f.view.FullWait())/2)
	case f.Stale:
		return f.readAt
	case f.Watch.Live() && answered:
		// Any sensible holder renews more often than this.
		return f.seenAt + max(f.view.FullWait()/3, period*3/2) // bug:rely-on-a-silent-watch
	case f.Watch.refused && answered && f.view.Seen().State == driver.Held && !f.view.Own():
		// Polling for good, so no more often than client-go does on average.
		return f.readAt + period*4/5
	default:
		return max(f.readAt, f.Watch.opened+period/2)
	}
}

// Reading notes that a read is sent, and is to be repeated after gap.
func (f *Follower) Reading(gap time.Duration) { f.lastRead, f.readAt = f.t.Now, f.t.Now+gap }

// MaxAliveLag is how long a store must call a holder Alive for that to be a sign of life.
func MaxAliveLag(seen *driver.Observation) time.Duration { return cmp.Or(seen.AliveLag, 5*time.Second) }

// Believed follows a state that replaced prev, and reports whether it is a sign of
// the holder's life. Its mere name in the record isn't one.
func (f *Follower) Believed(prev *driver.Observation, news *safety.News) (sign bool) {
	now, seen := f.t.Now, f.view.Seen()
	if news.Changed {
		f.graceUntil = 0
	}
	// A holder that is dead gets this once, unless the store is away for that long again.
	if lease := f.t.Lease; f.troubled && (f.graceUntil == 0 || now-f.seenAt >= lease) {
		f.graceUntil = now + lease
	}
	f.seenAt, f.Stale, f.troubled = now, false, false
	if news.Rewound {
		f.Watch.Restart()
	}
	if news.NewHolder {
		f.lives, f.local, f.probeAt = prev != nil, false, timing.Never
		if seen.Native && seen.State == driver.Held && !f.view.Own() {
			f.probeAt = now
		}
		return false
	}
	sign = news.Changed && !seen.Renewed.Equal(prev.Renewed) ||
		seen.Alive && now >= f.view.HolderSince()+MaxAliveLag(seen)
	f.lives = f.lives || sign
	return sign
}

// HolderLives reports whether there is a holder that isn't merely being waited out.
func (f *Follower) HolderLives() bool {
	seen := f.view.Seen()
	return seen.Alive || f.lives && seen.State == driver.Held
}

// ProbeDue reports whether to look for proof of the holder's death now.
func (f *Follower) ProbeDue() bool {
	if !f.t.Due(f.probeAt) {
		return false
	}
	f.probeAt = timing.Never
	return true
}

// Probed keeps looking only while the holder is known to live on this host.
func (f *Follower) Probed(living bool) {
	f.lives, f.local = living || f.lives && !f.local, living
	if living {
		f.probeAt = NextProbe(f.t)
	}
}

// NextProbe keeps to a beat, so that the elections of a group of shards wake together.
func NextProbe(t *tick.Tick) time.Duration {
	beat := max(t.RetryPeriod/8, 1)
	return t.Now + beat - t.Now%beat
}
