package engine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// These follow backends/etcd.
const (
	aliveTTL = 2 * time.Second
	beat     = aliveTTL / 3
	// expirySweep is how often etcd looks for leases that have run out.
	expirySweep = 500 * time.Millisecond
)

// keeper is the etcd backend's background job, which keeps up the alive key of a
// claim for as long as the claim is being renewed. Its calls carry an errand in
// id, and the lease in number.
type keeper struct {
	*native
	route  route
	latest driver.Write
	until  time.Duration
	lease  uint64
	// One errand runs at a time, until its answer comes or busyUntil.
	busyUntil       time.Duration
	active, missing bool
	ticking         bool
}

// The errands.
const (
	keepAlive = iota
	grant
	vouch
)

func (n *native) keeper(member int) *keeper {
	if n.keepers[member] == nil {
		n.keepers[member] = &keeper{native: n}
	}
	return n.keepers[member]
}

func (k *keeper) sending(c *call) {
	switch {
	case !k.active || c.write.Holder != k.latest.Holder:
	case c.op == machine.Release:
		k.active = false
	case c.op == machine.Renew:
		k.prolong(&c.write)
	}
}

func (k *keeper) prolong(w *driver.Write) {
	k.latest, k.until = *w, k.now+w.Period+max(w.Period/4, time.Second)
}

func (k *keeper) answered(c *call) {
	same := k.active && c.write.Holder == k.latest.Holder
	if c.op != machine.Renew || c.err != nil {
		k.active = k.active && (!same || !errors.Is(c.err, driver.ErrConflict))
		return
	}
	if !same {
		k.active, k.lease = true, 0
		k.prolong(&c.write)
	}
	k.route, k.missing = c.route, c.number == 0
	if !k.missing {
		k.lease = c.number
	} else if k.now >= k.busyUntil {
		k.work()
	}
	if !k.ticking {
		k.ticking = true
		k.queue.push(k.now+beat, k)
	}
}

func (k *keeper) run() {
	if k.ticking = k.active && !k.exited && k.now <= k.until; !k.ticking {
		k.active = false
		return
	}
	if k.now >= max(k.busyUntil, k.pausedUntil) {
		k.work()
	}
	k.queue.push(k.now+beat, k)
}

func (k *keeper) work() {
	k.busyUntil = k.now + aliveTTL
	switch {
	case k.missing:
		k.missing = false
		k.errand(grant)
	case k.lease != 0:
		k.errand(keepAlive)
	default:
		k.busyUntil = 0
	}
}

func (k *keeper) errand(errand uint64) {
	c := k.newCall()
	c.route, c.number, c.write, c.writes = k.route, k.lease, k.latest, errand == vouch
	c.client, c.id = k, errand
	k.candidate.Job.Requests++
	k.send(c)
}

func (k *keeper) serve(c *call) {
	s := c.to
	switch {
	case c.id == keepAlive && c.number == s.etcd.Lease():
		s.leaseEnds = k.now + aliveTTL
	case c.id == keepAlive:
		c.number = 0
	case c.id == vouch && !c.denied(spec.Update):
		if s.etcd.Vouch(&c.write) {
			s.startLease()
		}
		c.number = s.etcd.LeaseOf(c.write.Holder)
	}
}

func (k *keeper) awaits(*call) bool { return true }

func (k *keeper) receive(c *call) {
	if !k.active || k.exited || k.now > k.busyUntil {
		return
	}
	if c.err == nil && c.id == grant {
		k.errand(vouch)
		return
	}
	if k.busyUntil = 0; c.err == nil {
		k.lease = c.number
	}
}

// startLease gives the alive key a whole TTL, and removes it when that runs out.
func (s *server) startLease() {
	s.leaseEnds = s.now + aliveTTL
	lease, late := s.etcd.Lease(), s.upTo(expirySweep)
	var check func()
	check = func() {
		switch {
		case s.etcd.Lease() != lease:
		case s.now < s.leaseEnds:
			s.at(s.leaseEnds+late, check)
		default:
			s.etcd.Expire()
		}
	}
	s.at(s.leaseEnds+late, check)
}
