package engine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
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
		if cond.Do != spec.Queue || !cond.hits(c.from.pod, c.to) {
			continue
		}
		if done = max(cond.busyUntil, done); w.now < cond.until {
			done = min(done+cond.latency.draw(w), 2*spec.MaxDuration)
		}
		cond.busyUntil = done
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
	if !c.writes || c.err != nil || c.to.kube == nil {
		return false
	}
	w, stored := c.to.world, c.to.Get()
	if c.admittedOn != nil && c.cancelled() {
		w.recycle(c)
		return true
	}
	if c.admittedOn == stored || c.denied(c.verb()) || c.failsOn(stored) {
		return false
	}
	var delay time.Duration
	for _, cond := range w.conditions {
		if cond.Do == spec.SlowAdmission && cond.hits(c.from.pod, c.to) {
			delay = min(delay+cond.latency.draw(w), spec.MaxDuration)
		}
	}
	if delay > 0 {
		c.admittedOn = stored
		w.queue.push(w.now+delay, c)
	}
	return delay > 0
}

// cancelled reports whether the server can know that the sender has given up.
func (c *call) cancelled() bool {
	return !c.replyLost && !c.from.connDead(c.conn) && (c.from.dead || !c.client.awaits(c))
}

// failsOn reports whether the write is refused before a webhook is asked about stored.
func (c *call) failsOn(stored *driver.Observation) bool {
	switch verb := c.verb(); {
	case verb == spec.Create:
		return c.admittedOn != nil
	case verb == spec.Patch:
		return c.write.Holder != stored.Holder
	case c.peerRequest != nil:
		return c.peerRequest.Object.Version != stored.Revision
	}
	return c.basis.Revision != stored.Revision
}
