package survey

import (
	"errors"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/follow"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// Tracker turns the states of one record into its holder's pulse. It does no I/O.
type Tracker struct {
	Snapshot

	// Times count from epoch. The tick's is up to when the view is known to be current.
	epoch    time.Time
	tick     *tick.Tick
	view     *safety.View
	follower follow.Follower
	// lastRenewal outlasts a failed read, which wipes the snapshot.
	lastRenewal time.Time
	// decidedAt is when a record that is still the same settles its holder's pulse.
	decidedAt time.Duration
}

// NewTracker returns a tracker that has seen nothing yet.
func NewTracker(lock string, timings timing.Timings) Tracker {
	t := Tracker{Snapshot: Snapshot{Lock: lock}, epoch: time.Now(), tick: &tick.Tick{Timings: timings}}
	t.view = safety.New("", 0, timings, 1, nil).View(0)
	t.follower = follow.New(t.tick, t.view)
	return t
}

func (t *Tracker) now() time.Duration { return time.Since(t.epoch) }

// Take takes in a state that may have been overtaken, and reports whether it wasn't. asked is
// when the read that found it was sent, and zero for the event of a watch.
func (t *Tracker) Take(seen *driver.Observation, asked time.Time) bool {
	prev := t.view.Seen()
	news := t.view.Watched(t.now(), safety.Query{}, false, seen)
	t.believe(prev, news, asked.Sub(t.epoch))
	return news.Believed
}

// Overdue reports whether a read that found the record unchanged would make its holder stale.
func (t *Tracker) Overdue() bool {
	return (t.Pulse == Unseen || t.Pulse == Renewing) && t.now() >= t.decidedAt
}

// believe hands a state to the machine's follower, unless the view has found it outdated.
// It counts from when it was asked for, as an answer or a watch may lag.
func (t *Tracker) believe(prev *driver.Observation, news safety.News, asked time.Duration) {
	if !news.Believed {
		return
	}
	seen := t.view.Seen()
	t.tick.Now = max(t.tick.Now, asked)
	if t.follower.Believed(prev, &news) {
		t.lastRenewal = time.Now()
	} else if news.NewHolder || seen.Alive != prev.Alive {
		t.lastRenewal = time.Time{}
	}
	t.Observation, t.LastRenewal, t.Patience = *seen, t.lastRenewal, t.view.FullWait()
	t.decidedAt = t.view.UnchangedSince() + t.Patience
	if seen.Alive {
		t.Patience = follow.MaxAliveLag(seen)
		t.decidedAt = t.view.HolderSince() + t.Patience
	}
	switch _, err := group.Decode(&seen.Record); {
	case !errors.Is(err, group.ErrNoTable):
		t.Pulse = Shared
	case seen.State != driver.Held:
		t.Pulse = NoHolder
	case seen.Alive && seen.AliveLag == 0 && !seen.Native && strings.HasPrefix(seen.Holder, "pod/"):
		t.Pulse, t.LastRenewal = ForLife, time.Time{}
	case !seen.Alive && t.tick.Now >= t.decidedAt:
		t.Pulse = Stale
	case !t.lastRenewal.IsZero():
		t.Pulse = Renewing
	default:
		t.Pulse = Unseen
	}
}
