package engine

import (
	"time"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

// queued reports whether the call now waits for its turn. Those ahead of it are
// served even if their senders have given up.
func (c *call) queued() bool {
	w := c.to.world
	if c.hadTurn {
		return false
	}
	c.hadTurn = true
	done := w.now
	for _, cond := range w.conditions {
		if cond.Do == spec.Queue && cond.hits(c.from.pod, c.to) {
			cond.busyUntil = max(cond.busyUntil, done) + cond.latency.draw(w)
			done = cond.busyUntil
		}
	}
	if done > w.now {
		w.queue.push(done, c)
	}
	return done > w.now
}

// inAdmission reports whether the call now waits for a validating webhook, or was given
// up there. The API server asks between reading the object and storing it, and starts
// over if another write came in between. So it stores one write per delay at most.
func (c *call) inAdmission() bool {
	w, stored := c.to.world, c.to.Get()
	if !c.writes || c.err != nil || c.to.kube == nil {
		return false
	}
	if c.admittedOn != nil && (c.from.dead || !c.client.awaits(c)) {
		w.recycle(c)
		return true
	}
	if c.admittedOn == stored || c.outdated(stored.Revision) {
		return false
	}
	var delay time.Duration
	for _, cond := range w.conditions {
		if cond.Do == spec.SlowAdmission && cond.hits(c.from.pod, c.to) {
			delay += cond.latency.draw(w)
		}
	}
	if delay > 0 {
		c.admittedOn = stored
		w.queue.push(w.now+delay, c)
	}
	return delay > 0
}

// outdated reports whether the write needs a version that has been replaced.
func (c *call) outdated(stored uint64) bool {
	if c.peerRequest != nil {
		return c.peerRequest.Object.Version != stored
	}
	return !c.write.Overlap && c.basis.Origin != "" && c.basis.Revision != stored
}
