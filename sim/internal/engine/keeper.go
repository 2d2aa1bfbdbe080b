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

// expirySweep is how often etcd looks for leases that have run out.
const expirySweep = 500 * time.Millisecond

// keeper runs the etcd backend's keeper. Its calls carry an errand in id, and the
// lease in number.
type keeper struct {
	*caller
	etcdrules.Keeper
	shrinks etcdrules.Shrinks
	route   route
	// One errand runs at a time, until its answer comes or busyUntil.
	busyUntil time.Duration
	ticking   bool
}

// The errands.
const (
	keepAlive = iota
	grant
	vouch
)

func (n *caller) keeper(member int) *keeper {
	if n.keepers[member] == nil {
		n.keepers[member] = &keeper{caller: n}
	}
	return n.keepers[member]
}

func (k *keeper) sending(c *call) {
	if c.op == machine.Renew {
		c.basis, c.err = k.shrinks.Admit(c.basis, &c.write)
	}
	k.Sending(new(etcdrules.Decide(store.Effects[c.op], c.basis, &c.write)), k.now)
}

func (k *keeper) answered(c *call) {
	if c.op != machine.Renew {
		return
	}
	t, conflict := etcdrules.Decide(etcdrules.Bump, c.basis, &c.write), errors.Is(c.err, driver.ErrConflict)
	if c.err == nil || conflict {
		k.shrinks.Answered(&t, c.err == nil)
	}
	if conflict && t.ConflictEndsClaim() {
		k.Stop(t.Holder)
	}
	if c.err != nil {
		return
	}
	k.Renewed(&t, int64(c.number), k.now)
	if k.route = c.route; c.number == 0 && k.now >= k.busyUntil {
		k.work()
	}
	if !k.ticking {
		k.ticking = true
		k.queue.push(k.now+etcdrules.Beat, k)
	}
}

func (k *keeper) run() {
	if k.ticking = !k.exited && k.Active(k.now); k.ticking {
		if k.now >= max(k.busyUntil, k.pausedUntil) {
			k.work()
		}
		k.queue.push(k.now+etcdrules.Beat, k)
	}
}

func (k *keeper) work() {
	if k.busyUntil = k.now + etcdrules.AliveTTL; k.TakeRestore() {
		k.errand(grant)
	} else if k.Lease != 0 {
		k.errand(keepAlive)
	} else {
		k.busyUntil = 0
	}
}

func (k *keeper) errand(errand uint64) {
	c := k.newCall()
	c.route, c.number, c.write, c.writes = k.route, uint64(k.Lease), k.Latest.Write, errand == vouch
	c.client, c.id = k, errand
	k.candidate.Job.Requests++
	k.send(c)
}

func (k *keeper) serve(c *call) {
	s := c.to
	switch {
	case c.id == keepAlive && c.number == s.etcd.Lease():
		s.leaseEnds = k.now + etcdrules.AliveTTL
	case c.id == keepAlive:
		c.number = 0
	case c.id == vouch && !c.denied(spec.Update):
		before := s.etcd.Lease()
		restore := etcdrules.Restore(etcdrules.Txn{Write: c.write, Transitions: s.Get().Transitions})
		if _, c.err = s.etcd.Commit(restore); s.etcd.Lease() != before {
			s.startLease()
		}
		c.number = s.etcd.LeaseOf(c.write.Holder)
	}
}

func (k *keeper) awaits(*call) bool { return true }

func (k *keeper) receive(c *call) {
	if k.Latest.Holder == "" || k.exited || k.now > k.busyUntil {
		return
	}
	if c.err == nil && c.id == grant {
		k.errand(vouch)
		return
	}
	if k.busyUntil = 0; c.err == nil {
		k.Lease = int64(c.number)
	}
}

// startLease gives the alive key a whole TTL, and removes it when that runs out.
func (s *server) startLease() {
	s.leaseEnds = s.now + etcdrules.AliveTTL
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
