package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// answerTime is how long leasehold transfer waits for a successor.
const answerTime = 5 * time.Second

// transfer does what that command does, with no delay of its own.
func (w *world) transfer(cond *condition) {
	request := &driver.Request{Stage: driver.Asked, Writer: w.random.Uint64()}
	if cond.Who != "" {
		request.Successor = cond.Who
		for _, pod := range w.pods(func(p *pod) bool { return cond.hits(p, nil) && p.process != nil && !p.process.working() }) {
			request.Successor = cmp.Or(pod.group.Identity, pod.name)
		}
	}
	i := slices.IndexFunc(w.servers, func(s *server) bool { return machine.Yields(s.Get()) })
	if i < 0 || machine.Demands(machine.RequestIn(w.servers[i].Get())) {
		return
	}
	s := w.servers[i]
	request.Token = s.Get().Token
	_, _ = s.Request(s.Get(), request) // Nothing can have come between.
	w.at(w.now+answerTime, func() {
		if r := s.Get().Request; r != nil && r.Writer == request.Writer {
			_, _ = s.Request(s.Get(), nil)
		}
	})
}

// bar keeps the pods that cond hits from leading while it lasts.
func (w *world) bar(cond *condition) {
	review := func() {
		for _, pod := range w.pods(func(p *pod) bool { return cond.hits(p, nil) && p.process != nil }) {
			if n, ok := pod.process.program.(*native); ok {
				n.after(0, n.reviewEligibility)
			}
		}
	}
	w.impose(cond)
	review()
	w.at(cond.until, review)
}

func (p *process) barred() bool { return p.inForceUntil(spec.Ineligible, p.pod, nil) > p.now }

func (n *native) reviewEligibility() {
	event := machine.Event{Kind: machine.Eligible}
	if n.barred() {
		event.Kind = machine.Ineligible
	}
	n.candidate.Barred(n.now, n.barred())
	n.step(event)
}

func (n *native) stepDown() {
	n.candidate.Ordered()
	n.step(machine.Event{Kind: machine.StepDown})
}
