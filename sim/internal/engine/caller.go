package engine

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// caller carries the requests of a leasehold machine, and delivers their answers.
type caller struct {
	*process
	deliver func(machine.Event)
	claim   *judge.Claim
	exited  bool

	// awaited are the requests whose answers are still wanted.
	awaited []uint64
	streams []*stream
	keepers map[int]*keeper
	guards  map[int]*guard
	// stamps is by member.
	stamps []kuberecord.Stamps
	prober *prober

	steppedAt   time.Duration
	stepsAtOnce int
}

func newCaller(p *process, deliver func(machine.Event)) caller {
	return caller{process: p, deliver: deliver, keepers: map[int]*keeper{}, guards: map[int]*guard{}, prober: &prober{process: p, deliver: deliver}}
}

func (n *caller) paused()  {}
func (n *caller) abandon() { n.exited = true }

// mostStepsAtOnce is far above what a burst of a thousand candidates causes.
const mostStepsAtOnce = 200_000

// tick is the time for a step.
func (n *caller) tick() machine.Now {
	if n.stepsAtOnce++; n.now != n.steppedAt {
		n.steppedAt, n.stepsAtOnce = n.now, 0
	} else if n.stepsAtOnce > mostStepsAtOnce {
		n.broken(n.pod.name + " spins without letting time pass")
	}
	reading := n.reading()
	return machine.Now{Mono: reading, Wall: n.pod.clock.wall(reading)}
}

func (n *caller) carry(requests []machine.Request, cancel []uint64) {
	for i := range requests {
		n.request(&requests[i])
	}
	for _, id := range cancel {
		n.forget(id)
	}
}

// member is a store of the lock, or beyond those a seat.
func (n *caller) member(i int) *server {
	if i < len(n.members) {
		return n.members[i]
	}
	return n.members[0].seat(i)
}

func (n *caller) stamp(member int, w *driver.Write, basis *driver.Observation) time.Time {
	for len(n.stamps) <= member {
		n.stamps = append(n.stamps, kuberecord.Stamps{})
	}
	return n.stamps[member].Next(basis, w)
}

func (n *caller) request(r *machine.Request) {
	if n.Trace != nil {
		n.traceRequest(r)
	}
	if r.Op == machine.Probe {
		n.prober.ask(r.ID, r.Basis.ClaimID())
		return
	}
	c := n.newCall()
	c.route = route{client: n, from: n.process, to: n.member(r.Store), member: r.Store, conn: r.Conn, id: r.ID, asked: n.now}
	c.op, n.lastConn = r.Op, max(n.lastConn, r.Conn)
	if r.Op == machine.Watch {
		c.stream = &stream{opener: *c}
		n.streams = append(n.streams, c.stream)
	} else {
		n.awaited = append(n.awaited, r.ID)
	}
	if c.basis, c.nomination = r.Basis, r.Nomination; r.Op == machine.Acquire {
		n.claim.Settle = r.Write.Card.Settle
	}
	if c.writes = r.Op == machine.Nominate; r.Write.Seq != 0 {
		c.writes, c.claim, c.write = true, n.claim, r.Write
		if c.to.etcd != nil {
			n.keeper(r.Store).sending(c)
		} else if r.Op != machine.Acquire {
			c.write.Time = n.stamp(r.Store, &c.write, r.Basis)
		}
	}
	if g := n.guard(c); g != nil && r.Write.Seq != 0 {
		g.sending(c)
	}
	n.candidate.Job.Requests++
	n.send(c)
}

func (n *caller) awaits(c *call) bool { return slices.Contains(n.awaited, c.id) }

// forget reports whether the request was still wanted.
func (n *caller) forget(id uint64) bool {
	if i := slices.Index(n.awaited, id); i >= 0 {
		n.awaited = append(n.awaited[:i], n.awaited[i+1:]...)
		return true
	}
	i := slices.IndexFunc(n.streams, func(s *stream) bool { return s.opener.id == id })
	if i >= 0 {
		n.streams[i].closed = true
		n.streams = slices.Delete(n.streams, i, i+1)
	}
	return i >= 0
}

func (n *caller) serve(c *call) {
	s := c.to
	if len(n.conditions) > 0 && c.denied(c.verb()) {
		return
	}
	switch c.op {
	case machine.Get:
		c.seen = s.Get()
	case machine.LookBack:
		c.past, c.err = s.LookBack(c.basis)
	case machine.Nominate:
		if c.seen, c.err = s.Request(c.basis, c.nomination); c.err == nil {
			s.history.Nominated(n.candidate, c.nomination)
		}
	case machine.Watch:
		c.stream.silent = c.replyLost || n.inForceUntil(spec.SilentWatches, n.pod, s) > n.now
		s.watch(c.stream)
	default:
		was := s.Get().State
		if s.sessions {
			c.seen, c.err = n.guard(c).write(c)
		} else {
			c.seen, c.err = s.Write(c.op, c.basis, &c.write)
		}
		switch {
		case c.err != nil:
		case c.op == machine.Release:
			s.history.Freed(n.now, c.claim)
		default:
			s.history.Held(n.now, c.claim, was, false)
		}
		if s.etcd != nil {
			c.number = s.etcd.LeaseOf(c.write.Holder)
		}
	}
}

func (n *caller) receive(c *call) {
	event := machine.Event{Kind: machine.Reply, Request: c.id, Seen: c.seen, Err: c.err, Past: c.past}
	if c.stream != nil && c.err == nil {
		if c.stream.closed || c.number < c.stream.received {
			return
		}
		event.Kind, c.stream.received = machine.WatchEvent, c.number
	} else if !n.forget(c.id) {
		return
	}
	if n.Trace != nil {
		n.traceAnswer(c)
	}
	if c.seen != nil && c.to.number == 0 {
		n.candidate.Saw(n.now, c.asked, c.member, c.epoch, c.seen)
	}
	if c.op == machine.LookBack && c.stream == nil && c.err == nil && c.to.number == 0 {
		n.claim.LookedBack(c.member, c.epoch, c.past)
	}
	if c.writes && c.op != machine.Nominate && c.to.etcd != nil {
		n.keeper(c.member).answered(c)
	}
	if !c.to.sessions || n.guard(c).answered(c, &event) {
		n.deliver(event)
	}
}
