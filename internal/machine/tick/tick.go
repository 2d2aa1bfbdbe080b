// Package tick is what the parts of a machine share during a step: the time, the
// timings, the next wake-up and the random numbers.
package tick

import (
	"math/rand/v2"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// Tick is the step in progress.
type Tick struct {
	// Timings are as configured, and Lease is the one that is wished for, with its Window.
	timing.Timings
	Lease, Window time.Duration
	// Wake is the earliest time that anybody has asked to be woken at.
	Now, Wake time.Duration
	Random    rand.PCG
	lastID    uint64
}

// Due reports whether at has come, and otherwise asks to be woken then.
func (t *Tick) Due(at time.Duration) bool {
	if at <= t.Now {
		return true
	}
	t.WakeAt(at)
	return false
}

// WakeAt asks for a step no later than at.
func (t *Tick) WakeAt(at time.Duration) { t.Wake = min(t.Wake, at) }

// NextID numbers requests and connections.
func (t *Tick) NextID() uint64 {
	t.lastID++
	return t.lastID
}

// Jitter draws a duration below limit.
func (t *Tick) Jitter(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(t.Random.Uint64() % uint64(limit))
}

// LeastGap keeps a store that answers quickly, but never as hoped, from drawing us
// into a spin.
func (t *Tick) LeastGap() time.Duration { return min(t.RetryPeriod/16, 100*time.Millisecond) }

// AskAgainAfter is how long a denied optional permission is left alone.
const AskAgainAfter = 5 * time.Minute
