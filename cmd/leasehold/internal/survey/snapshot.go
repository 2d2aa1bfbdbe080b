// Package survey reads locks without taking part in their election, and tells a
// holder that renews from one that doesn't.
package survey

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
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
	// LastRenewal is when the holder was last seen to renew, by our clock, or zero.
	LastRenewal time.Time
	// Patience is how long the holder can take to show its pulse.
	Patience time.Duration
	// Err is set while the store can't be read.
	Err error
}
