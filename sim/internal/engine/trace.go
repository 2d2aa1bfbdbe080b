package engine

import (
	"fmt"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

func (w *world) trace(who, format string, args ...any) {
	fmt.Fprintf(w.Trace, "%11.6f  %-14s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
}

func describeSeen(seen *driver.Observation) string {
	text := seen.State.String()
	if seen.Holder != "" {
		text += " by " + seen.Holder
	}
	if seen.Token != 0 {
		text += fmt.Sprintf(" token=%d seq=%d", seen.Token, seen.Seq)
	}
	if seen.Alive {
		text += " alive"
	}
	if r := machine.RequestIn(seen); r != nil {
		text += fmt.Sprintf(" %s=%s", r.Stage, r.Successor)
	}
	return text
}

func (n *caller) traceRequest(r *machine.Request) {
	text := fmt.Sprintf("sends %s#%d to %s conn=%d", r.Op, r.ID, n.member(r.Store).history.Name, r.Conn)
	if r.Write.Seq != 0 {
		text += fmt.Sprintf(" seq=%d overlap=%t", r.Write.Seq, r.Write.Overlap)
	}
	n.trace(n.pod.name, "%s", text)
}

func (p *process) traceAnswer(c *call) {
	switch {
	case c.err != nil:
		p.trace(p.pod.name, "gets #%d: %v", c.id, c.err)
	case c.seen != nil:
		p.trace(p.pod.name, "gets #%d: %s", c.id, describeSeen(c.seen))
	case c.peerRequest == nil:
		p.trace(p.pod.name, "gets #%d: history %+v", c.id, c.past)
	default:
		p.trace(p.pod.name, "gets #%d: holder %q", c.id, c.peerRequest.answer.Holder)
	}
}

func (n *native) traceNotice(notice *machine.Notice) {
	switch notice.Kind {
	case machine.ClaimOpened:
		n.trace(n.pod.name, "opens claim %s", notice.ClaimID)
	case machine.ClaimClosed:
		n.trace(n.pod.name, "closes claim %s", notice.ClaimID)
	case machine.TermBegan:
		n.trace(n.pod.name, "begins a term with token %d", notice.Token)
	case machine.Draining, machine.SteppingDown:
		n.trace(n.pod.name, "cancels its work")
	case machine.TermEnded:
		n.trace(n.pod.name, "ends its term: %s", notice.Cause)
	case machine.Tampered:
		n.trace(n.pod.name, "finds %s %s", n.members[notice.Store].history.Name, notice.Cause)
	}
}
