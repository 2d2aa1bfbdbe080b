package engine

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

// prober looks at the proof-of-life files of a process's host.
type prober struct {
	*process
	deliver func(machine.Event)
	asked   []probe
}

type probe struct {
	id      uint64
	claimID string
}

const probeTime = 50 * time.Microsecond

func (p *prober) ask(id uint64, claimID string) {
	if p.asked = append(p.asked, probe{id, claimID}); len(p.asked) == 1 {
		p.queue.push(p.now+probeTime, p)
	}
}

// run answers the probes so far. Those that the answers lead to take their own time.
func (p *prober) run() {
	if p.now < p.pausedUntil {
		p.queue.push(p.pausedUntil, p)
		return
	}
	due := len(p.asked)
	for _, asked := range p.asked {
		if !p.dead {
			p.deliver(machine.Event{Kind: machine.Reply, Request: asked.id, Proof: p.pod.proofs[asked.claimID].verdict()})
		}
	}
	if p.asked = slices.Delete(p.asked, 0, due); len(p.asked) > 0 {
		p.queue.push(p.now+probeTime, p)
	}
}

func (p proof) verdict() machine.Proof {
	switch {
	case p.owner != nil && !p.owner.dead:
		return machine.Living
	case p.begun:
		return machine.Dead
	}
	return machine.NoProof
}
