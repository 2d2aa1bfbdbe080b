package machine_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

// step feeds the machine one event and puts what it decided into words.
func (p *player) step(event machine.Event) []string {
	// The wall clock reads 1970, which keeps tokens short, unless a transcript sets it.
	wall := time.UnixMicro(0)
	if p.has("wall") {
		wall = time.Unix(1000, 0).Add(p.now)
	}
	out := p.machine.Step(machine.Now{Mono: p.now, Wall: wall}, event)
	p.wake = out.Wake

	var decisions []string
	for _, notice := range out.Notices {
		if text := p.describeNotice(notice); text != "" {
			decisions = append(decisions, text)
		}
	}
	if out.Deadline != p.deadline && out.Deadline != 0 && out.Deadline != machine.Never {
		decisions = append(decisions, "lead until "+short(out.Deadline))
	}
	p.deadline = out.Deadline

	var dismissed []machine.Event
	for _, request := range out.Requests {
		if request.Op == machine.Watch && !p.has("watch") || request.Op == machine.Probe && !p.has("probes") {
			dismissed = append(dismissed, machine.Event{Kind: machine.Reply, Request: request.ID, Err: errors.ErrUnsupported})
		} else if request.Op == machine.LookBack && !p.has("history") {
			dismissed = append(dismissed, machine.Event{Kind: machine.Reply, Request: request.ID})
		} else {
			decisions = append(decisions, p.describeRequest(request))
		}
	}
	for _, request := range p.requests {
		if slices.Contains(out.Cancel, request.ID) {
			request.ended = true
			decisions = append(decisions, "cancel "+request.label)
		}
	}
	for _, conn := range out.HangUp {
		decisions = append(decisions, fmt.Sprintf("close conn %d", slices.Index(p.conns, conn)+1))
	}
	if out.Exit != machine.Running {
		p.wake = machine.Never
		return append(decisions, "exit ("+[]string{"", "shutdown", "finished", "lost", "overrun", "stepped down"}[out.Exit]+")")
	}
	for _, event := range dismissed {
		decisions = append(decisions, p.step(event)...)
	}
	return decisions
}

func (p *player) describeRequest(request machine.Request) string {
	n := 1
	for _, earlier := range p.requests {
		if earlier.Op == request.Op {
			n++
		}
	}
	label := fmt.Sprintf("%s#%d", request.Op, n)
	p.requests = append(p.requests, &sent{Request: request, label: label})

	text := "send " + label + p.on(request.Store)
	if request.Op == machine.Acquire {
		text += fmt.Sprintf(" token=%d", request.Write.Token)
	}
	if request.Write.Duration > p.cfg.LeaseDuration {
		text += " duration=" + request.Write.Duration.String()
	}
	if settle := request.Write.Card.Settle; settle > p.cfg.LeaseDuration {
		text += " settle=" + settle.String()
	}
	if r := request.Nomination; r != nil {
		text += " " + string(r.Stage)
	} else if request.Op == machine.Nominate {
		text += " withdrawn"
	}
	if request.Write.Overlap {
		text += " overlapping"
	}
	if request.Write.Basic {
		text += " basic"
	}
	if p.has("wall") && request.Write.Seq != 0 {
		text += " stamped " + request.Write.Time.Sub(time.Unix(1000, 0)).String()
	}
	if request.Op != machine.Probe && !slices.Contains(p.conns, request.Conn) {
		p.conns = append(p.conns, request.Conn)
	}
	if conn := slices.Index(p.conns, request.Conn) + 1; conn > p.cfg.Stores {
		text += fmt.Sprintf(" on conn %d", conn)
	}
	return text
}

func (p *player) on(member int) string {
	if p.cfg.Stores < 2 {
		return ""
	}
	return fmt.Sprintf(" [%c]", 'A'+member)
}

func (p *player) describeNotice(n machine.Notice) string {
	// Only the first of a spell of faults is shown.
	if n.Kind == machine.Fault && p.failing[n.Store] {
		return ""
	} else if n.Kind == machine.Fault || n.Kind == machine.Recovered {
		p.failing[n.Store] = n.Kind == machine.Fault
	}
	switch n.Kind {
	case machine.ClaimOpened, machine.ClaimClosed:
		if !p.has("probes") {
			return ""
		}
		return []string{"lock proof file", "remove proof file"}[n.Kind]
	case machine.TermBegan:
		return "start work"
	case machine.Draining, machine.SteppingDown:
		return "cancel work"
	case machine.TermEnded:
		return fmt.Sprintf("term over (%s)", n.Cause)
	case machine.Waiting, machine.Unvouched:
		text := "wait (" + []string{"free", "unread", "occupied", "unclear", "distrusted", "missing", "standing back", "tokens spent"}[n.Wait.Reason] + ")" + p.on(n.Store)
		if n.Wait.Until != machine.Never {
			text += " until " + short(n.Wait.Until)
		}
		return text
	case machine.Stretched:
		return "lease " + n.Lease.String()
	case machine.Displaced:
		if !p.has("gated") {
			return ""
		}
		return "displaced"
	case machine.Tampered:
		return fmt.Sprintf("log %s%s", n.Cause, p.on(n.Store))
	default:
		return "log " + map[machine.NoticeKind]string{
			machine.Released: "released", machine.ReleaseFailed: "release failed", machine.Fault: "fault",
			machine.Recovered: "recovered", machine.Degraded: "missing permission", machine.DuplicateIdentity: "twin",
			machine.NominationFailed: "nomination failed",
		}[n.Kind] + p.on(n.Store)
	}
}
