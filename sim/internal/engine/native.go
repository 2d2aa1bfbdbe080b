package engine

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// native drives the shipping machine as an Elector does. Its work asks Valid
// before every action, so it counts as working exactly while its term is valid.
type native struct {
	caller
	machine *machine.Machine
	token   uint64
	// deadline is what Term.Valid compares the clock with.
	deadline time.Duration
	// running is set until the work returns, and cancelled once it has been told to.
	running, cancelled bool
	// incumbent is set while a gate would hold writes over for the next term.
	incumbent bool
}

func newNative(p *process) *native {
	g := p.pod.group
	if !g.NoRequests {
		p.candidate.Priority = g.Priority
	}
	p.candidate.Barred(p.now, p.barred())
	n := &native{machine: machine.New(machine.Config{
		Transferable: !g.NoRequests, Priority: g.Priority, Ineligible: p.barred(),
		Identity: p.candidate.Identity, Timings: p.pod.release.Timings, Gated: p.pod.release.Gate, Stores: len(p.members), Seed: p.random.Uint64(),
	})}
	n.caller = newCaller(p, n.step)
	return n
}

func (n *native) wake()     { n.step(machine.Event{Kind: machine.Wake}) }
func (n *native) shutdown() { n.step(machine.Event{Kind: machine.Shutdown}) }

func (n *native) clockChanged() {
	if n.working() {
		n.term.To = n.pod.clock.when(n.deadline)
	}
}

func (n *native) step(event machine.Event) {
	if n.exited {
		return
	}
	out := n.machine.Step(n.tick(), event)
	for i := range out.Notices {
		n.notice(&out.Notices[i], out.Deadline)
	}
	if n.term != nil && out.Deadline != n.deadline && out.Deadline != 0 {
		n.extend(out.Deadline)
	}
	n.carry(out.Requests, out.Cancel)
	switch out.Exit {
	case machine.Running:
		n.setAlarm(out.Wake)
	case machine.ExitOverrun:
		n.exit("exited, because its work outlived its term", spec.RestartDelay)
	case machine.ExitLost:
		n.exit("exited, because another had held the lock", spec.RestartDelay)
	case machine.ExitSteppedDown:
		n.exit("exited, because it had stepped down", spec.RestartDelay)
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
		n.pod.proofs[notice.ClaimID] = proof{owner: n.process}
	case machine.ClaimClosed:
		delete(n.pod.proofs, notice.ClaimID)
	case machine.TermBegan:
		if n.incumbent {
			n.report.Resumes(n.now, n.claim)
		}
		n.pod.proofs[notice.ClaimID], n.incumbent = proof{owner: n.process, begun: true}, true
		n.running, n.cancelled, n.token, n.deadline = true, false, notice.Token, deadline
		n.beginWork(max(n.pod.clock.when(deadline), n.now), n.claim, n.token)
	case machine.Displaced:
		n.incumbent = false
	case machine.Draining:
		n.cancelWork()
	case machine.SteppingDown:
		n.report.SteppingDown(n.now, n.candidate, n.token)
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
