package engine

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// native drives the shipping machine as an Elector does. Its work asks Valid
// before every action, so it counts as working exactly while its term is valid.
type native struct {
	*process
	machine *machine.Machine
	claim   *judge.Claim
	token   uint64
	// provable is the last claim whose death can be proven.
	provable string
	// deadline is what Term.Valid compares the clock with.
	deadline time.Duration
	// running is set until the work returns, and cancelled once it has been told to.
	running, cancelled bool
	exited             bool
	// incumbent is set while a gate would hold writes over for the next term.
	incumbent bool

	// awaited are the requests whose answers are still wanted.
	awaited []uint64
	streams []*stream
	keepers []*keeper
	stamps  []kuberecord.Stamps

	steppedAt   time.Duration
	stepsAtOnce int
}

func newNative(p *process) *native {
	return &native{
		process: p, keepers: make([]*keeper, len(p.members)), stamps: make([]kuberecord.Stamps, len(p.members)),
		machine: machine.New(machine.Config{
			Identity: p.candidate.Identity, Timings: p.pod.release.Timings, Gated: p.pod.release.Gate, Stores: len(p.members), Seed: p.random.Uint64(),
		}),
	}
}

func (n *native) wake()     { n.step(machine.Event{Kind: machine.Wake}) }
func (n *native) shutdown() { n.step(machine.Event{Kind: machine.Shutdown}) }
func (n *native) paused()   {}
func (n *native) abandon()  { n.exited = true }

func (n *native) clockChanged() {
	if n.working() {
		n.term.To = n.pod.clock.when(n.deadline)
	}
}

// mostStepsAtOnce is far above what a burst of a thousand candidates causes.
const mostStepsAtOnce = 200_000

func (n *native) step(event machine.Event) {
	if n.exited {
		return
	}
	if n.stepsAtOnce++; n.now != n.steppedAt {
		n.steppedAt, n.stepsAtOnce = n.now, 0
	} else if n.stepsAtOnce > mostStepsAtOnce {
		n.broken(n.pod.name + " spins without letting time pass")
	}
	reading := n.reading()
	out := n.machine.Step(machine.Now{Mono: reading, Wall: n.pod.clock.wall(reading)}, event)
	for i := range out.Notices {
		n.notice(&out.Notices[i], out.Deadline)
	}
	if n.term != nil && out.Deadline != n.deadline && out.Deadline != 0 {
		n.extend(out.Deadline)
	}
	for i := range out.Requests {
		n.request(&out.Requests[i])
	}
	for _, id := range out.Cancel {
		n.forget(id)
	}
	switch out.Exit {
	case machine.Running:
		n.setAlarm(out.Wake)
	case machine.ExitOverrun:
		n.exit("exited, because its work outlived its term", spec.RestartDelay)
	case machine.ExitLost:
		n.exit("exited, because another had held the lock", spec.RestartDelay)
	default:
		n.exited = true
		n.exitWhenDone()
	}
}

func (n *native) exitWhenDone() {
	if n.exited && !n.running {
		n.exit("shut down", spec.RestartDelay)
	}
}

func (n *native) extend(deadline time.Duration) {
	n.deadline = deadline
	until := n.pod.clock.when(deadline)
	if n.working() {
		n.term.To = max(until, n.now)
	} else if until > n.now {
		// Only a faulty machine revives a term, and the judge has to see that.
		n.beginWork(until, n.term.Claim, n.token)
	}
}

var endings = map[safety.Cause]string{
	safety.Lapsed:      "its term lapsed",
	safety.Deposed:     "it saw another holder",
	safety.Deleted:     "it saw that the lock was deleted",
	safety.Overwritten: "it saw that the lock was overwritten",
	safety.Rewound:     "it saw that the lock had gone back",
}

func (n *native) notice(notice *machine.Notice, deadline time.Duration) {
	if n.Trace != nil {
		n.traceNotice(notice)
	}
	switch notice.Kind {
	case machine.ClaimOpened:
		n.claim = n.candidate.Open(n.now)
		n.pod.proofs[notice.ClaimID] = n.process
	case machine.ClaimClosed:
		delete(n.pod.proofs, notice.ClaimID)
	case machine.TermBegan:
		if n.incumbent {
			n.report.Resumes(n.now, n.claim)
		}
		n.provable, n.incumbent = notice.ClaimID, true
		n.running, n.cancelled, n.token, n.deadline = true, false, notice.Token, deadline
		n.beginWork(max(n.pod.clock.when(deadline), n.now), n.claim, n.token)
	case machine.Displaced:
		n.incumbent = false
	case machine.Draining:
		n.cancelWork()
	case machine.TermEnded:
		// That the work has finished is for the work to say.
		if notice.Cause != safety.Finished {
			n.stopWork(endings[notice.Cause], true)
		}
		n.cancelWork()
	}
}

func (n *native) cancelWork() {
	if !n.running || n.cancelled {
		return
	}
	n.cancelled = true
	n.after(n.drainTime(), func() {
		n.running = false
		if n.working() {
			n.stopWork("its work returned", false)
		}
		n.step(machine.Event{Kind: machine.WorkReturned})
		n.exitWhenDone()
	})
}

func (n *native) request(r *machine.Request) {
	if n.Trace != nil {
		n.traceRequest(r)
	}
	if r.Op == machine.Probe {
		n.probe(r.ID, r.Basis.ClaimID())
		return
	}
	c := n.newCall()
	c.route = route{client: n, from: n.process, to: n.members[r.Store], member: r.Store, conn: r.Conn, id: r.ID, asked: n.now}
	c.op, n.lastConn = r.Op, max(n.lastConn, r.Conn)
	if r.Op == machine.Watch {
		c.stream = &stream{opener: *c}
		n.streams = append(n.streams, c.stream)
	} else {
		n.awaited = append(n.awaited, r.ID)
	}
	if c.basis = r.Basis; r.Write.Seq != 0 {
		c.writes, c.claim, c.write = true, n.claim, r.Write
		if c.to.etcd != nil {
			n.keeper(r.Store).sending(c)
		} else if r.Op != machine.Acquire {
			c.write.Time = n.stamps[r.Store].Next(r.Basis, &c.write)
		}
	}
	n.candidate.Job.Requests++
	n.send(c)
}

func (n *native) probe(id uint64, claimID string) {
	n.after(50*time.Microsecond, func() {
		proof := machine.NoProof
		if owner := n.pod.proofs[claimID]; owner != nil && !owner.dead {
			proof = machine.Living
		} else if owner != nil && owner.program.(*native).provable == claimID {
			proof = machine.Dead
		}
		n.step(machine.Event{Kind: machine.Reply, Request: id, Proof: proof})
	})
}

func (n *native) awaits(c *call) bool { return slices.Contains(n.awaited, c.id) }

// forget reports whether the request was still wanted.
func (n *native) forget(id uint64) bool {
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

func (n *native) serve(c *call) {
	s := c.to
	if len(n.conditions) > 0 && c.denied(c.verb()) {
		return
	}
	switch c.op {
	case machine.Get:
		c.seen = s.Get()
	case machine.LookBack:
		c.past, c.err = s.LookBack(c.basis)
	case machine.Watch:
		c.stream.silent = c.replyLost || n.inForceUntil(spec.SilentWatches, n.pod, s) > n.now
		s.watch(c.stream)
	default:
		was := s.Get().State
		switch c.seen, c.err = s.Write(c.op, c.basis, &c.write); {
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

func (n *native) receive(c *call) {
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
	if c.seen != nil {
		n.candidate.Saw(n.now, c.asked, c.member, c.epoch, c.seen)
	}
	if c.op == machine.LookBack && c.stream == nil && c.err == nil {
		n.claim.LookedBack(c.member, c.epoch, c.past)
	}
	if c.writes && c.to.etcd != nil {
		n.keeper(c.member).answered(c)
	}
	n.step(event)
}
