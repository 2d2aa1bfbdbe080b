// Package survey reads locks without taking part in their election, and tells a
// holder that renews from one that doesn't.
package survey

import (
	"errors"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/follow"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// Pulse is what has been seen of a holder. Stored times play no part in it, as they
// come from another clock.
type Pulse string

const (
	// NoHolder is for a lock that nobody holds, or that can't be read.
	NoHolder Pulse = ""
	// Renewing is a holder that was seen to renew, or that the store has vouched for
	// longer than it would for a dead one.
	Renewing Pulse = "renewing"
	// ForLife is a Pod that holds the lock by owning it, and needn't renew.
	ForLife Pulse = "forLife"
	// Shared is the table of a group of shards, whose replicas renew their seats instead.
	Shared Pulse = "shared"
	// Unseen is a holder that has yet to show whether it renews.
	Unseen Pulse = "unseen"
	// Stale is a holder that has been quiet for as long as a candidate would wait.
	Stale Pulse = "stale"
)

// Live reports whether the holder must be taken for a leader.
func (p Pulse) Live() bool { return p == Renewing || p == ForLife }

// Snapshot is what is known of one store.
type Snapshot struct {
	Lock string
	driver.Observation
	Pulse Pulse
	// Patience is how long the holder can take to show its pulse.
	Patience time.Duration
	// Err is set while the store can't be read.
	Err error
}

// believe hands a state to the machine's follower, unless the view has found it outdated.
// It counts from when it was asked for, as an answer or a watch may lag.
func (r *Reader) believe(prev *driver.Observation, news safety.News, asked time.Duration) {
	if !news.Believed {
		return
	}
	seen := r.view.Seen()
	r.tick.Now = max(r.tick.Now, asked)
	r.renewed = r.follower.Believed(prev, &news) || r.renewed && !news.NewHolder && seen.Alive == prev.Alive
	r.Observation, r.Patience = *seen, r.view.FullWait()
	r.decidedAt = r.view.UnchangedSince() + r.Patience
	if seen.Alive {
		r.Patience = follow.MaxAliveLag(seen)
		r.decidedAt = r.view.HolderSince() + r.Patience
	}
	switch _, err := group.Decode(&seen.Record); {
	case !errors.Is(err, group.ErrNoTable):
		r.Pulse = Shared
	case seen.State != driver.Held:
		r.Pulse = NoHolder
	case seen.Alive && seen.AliveLag == 0 && !seen.Native && strings.HasPrefix(seen.Holder, "pod/"):
		r.Pulse = ForLife
	case !seen.Alive && r.tick.Now >= r.decidedAt:
		r.Pulse = Stale
	case r.renewed:
		r.Pulse = Renewing
	default:
		r.Pulse = Unseen
	}
}
