package engine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/spec"
	"github.com/leasehold/leasehold/sim/internal/store"
)

var errUnguarded = errors.New("the guard key won't outlast the term")

// guard is how the etcd backend gets on with the concurrency package. A keep-alive that
// finds its lease gone is granted a new one in the same round trip.
type guard struct {
	*caller
	etcdrules.Guard
	shadow etcdrules.Shadow
	route  route
	// lease is the one that is kept alive, last at the time sent, and keyOn the one that the key was put on.
	lease, keyOn *nativeLease
	sent         time.Duration
	sends        etcdrules.Sends
	// holder is the claim that wrote last, whose key is swept away when that is over.
	holder string
	over   time.Duration
}

// The guard's errands.
const (
	beat = iota
	sweep
)

// guard is nil for a store without sessions.
func (n *caller) guard(c *call) *guard {
	if !c.to.sessions {
		return nil
	}
	g := n.guards[c.member]
	if g == nil {
		g = &guard{caller: n, Guard: etcdrules.GuardFor(n.pod.release.LongestLease()), route: c.route}
		n.guards[c.member] = g
		g.run()
	}
	return g
}

func (g *guard) run() {
	if g.exited {
		return
	}
	if g.lease == nil || g.lease.confirmed < g.sent || g.now >= g.sent+g.Beat {
		g.errand(beat)
	}
	g.after(min(etcdrules.Rebeat, g.sent+g.Beat-g.now), g.run)
}

func (g *guard) errand(errand uint64) {
	c := g.newCall()
	c.route, c.write.Holder, c.op = g.route, g.holder, machine.Get
	c.client, c.id, c.asked = g, errand, g.now
	if errand == beat {
		g.sent = g.now
	}
	g.candidate.Job.Requests++
	g.send(c)
}

func (g *guard) sending(c *call) {
	if c.op == machine.Release {
		return
	}
	if c.write.Holder != g.holder {
		g.sends = nil
	}
	g.sends.Add(c.write.Seq, g.now, g.Guard)
	g.holder, g.over = c.write.Holder, g.now+g.TTL
	g.after(g.TTL, func() {
		if g.now >= g.over {
			g.errand(sweep)
			// The backend leaves its lease only if the sweep fails. Here it always does.
			g.lease, g.over = nil, never
			g.errand(beat)
		}
	})
}

func (g *guard) serve(c *call) {
	if c.id == sweep {
		c.to.etcd.Sweep(c.write.Holder)
		return
	}
	if g.lease == nil || c.to.keepAlive(g.lease) != nil {
		g.lease = c.to.grant(g.TTL)
	}
	c.number = g.lease.id
}

func (g *guard) awaits(*call) bool { return true }

func (g *guard) receive(c *call) {
	if c.id == beat && c.err == nil && g.lease != nil && g.lease.id == c.number {
		g.lease.confirmed = max(g.lease.confirmed, c.asked)
	}
}

// allowed is false for a group of shards, and for a role that lacks the key.
func (g *guard) allowed(c *call) bool {
	return g.pod.release.Shards == 0 && !(&call{route: c.route}).denied(spec.Guard)
}

func (g *guard) write(c *call) (*driver.Observation, error) {
	t := etcdrules.Decide(store.Effects[c.op], c.basis, &c.write)
	if !g.allowed(c) {
		return c.to.etcd.CommitGuarded(&t, 0)
	} else if g.lease == nil || g.lease.ended {
		return nil, errLeaseEnded
	}
	seen, err := c.to.etcd.CommitGuarded(&t, g.lease.id)
	if err == nil {
		g.keyOn = g.lease
	}
	return seen, err
}

// answered reports whether to deliver the event. A write is confirmed, by its reply or by
// a sight, only if the guard key will outlast the term that it gives.
func (g *guard) answered(c *call, event *machine.Event) bool {
	if c.err == nil && c.stream == nil {
		g.route = c.route
	}
	if errors.Is(c.err, errLeaseEnded) && g.sent < c.asked {
		g.errand(beat)
	}
	if c.seen == nil {
		return true
	}
	seen := *c.seen
	// Nobody else that isn't native writes to a simulated etcd.
	g.shadow.Cover(&seen, seen.State == driver.Held && !seen.Native)
	sent, matters := g.sends.Of(seen.Seq, g.now, g.Guard)
	if c.writes && c.op != machine.Nominate {
		sent, matters = c.asked, true
	}
	if matters && seen.Native && seen.Holder == g.holder && g.allowed(c) && (g.keyOn == nil || g.keyOn.confirmed+g.TTL < sent+g.Need) {
		event.Seen, event.Err = nil, errUnguarded
		return c.stream == nil
	}
	event.Seen = &seen
	return true
}
