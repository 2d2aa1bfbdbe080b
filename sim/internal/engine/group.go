package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// group is a Deployment or a StatefulSet, with its controller.
type group struct {
	*world
	*spec.Group
	index int
	job   *judge.Job
	pods  []*pod
	// created counts pods, to name those of a Deployment.
	created int
	started bool
	// sharedProofs is the host's, if the pods have just one.
	sharedProofs proofs

	wanted, former *spec.Release
	// step is how long a new pod takes to become ready.
	step time.Duration
}

// proofs are the proof-of-life files on a host, by claim.
type proofs map[string]proof

// proof shows its owner's death only once the claim's term has begun.
type proof struct {
	owner *process
	begun bool
}

type pod struct {
	group   *group
	name    string
	ordinal int
	release *spec.Release
	clock   clock
	proofs  proofs
	// process is nil while the container is down.
	process            *process
	ready, terminating bool
}

const (
	defaultStep = 5 * time.Second
	// startSpread is how far apart pods that are created together start.
	startSpread = 500 * time.Millisecond
)

func (w *world) addGroup(s *spec.Group) {
	g := &group{world: w, Group: s, index: len(w.groups), job: w.job(s.Job), wanted: &s.Release, former: &s.Release, sharedProofs: proofs{}}
	w.groups = append(w.groups, g)
	for ordinal := range s.Replicas {
		pod := g.add(ordinal, s.Start)
		pod.ready = true
	}
	w.at(s.Start, func() { g.started = true; g.reconcile() })
}

func (g *group) add(ordinal int, at time.Duration) *pod {
	pod := &pod{group: g, name: spec.PodName(g.Name, ordinal), ordinal: ordinal, release: g.wanted, proofs: g.sharedProofs}
	if !g.SameHost {
		pod.proofs = proofs{}
	}
	g.pods, g.created = append(g.pods, pod), g.created+1
	at += g.upTo(min(startSpread, pod.release.RetryPeriod/4))
	g.disturb(at)
	g.at(at, func() {
		if !pod.terminating {
			pod.startProcess()
		}
	})
	return pod
}

func (g *group) rollOut(to *spec.Release, step time.Duration) {
	g.former, g.wanted, g.step = g.wanted, to, cmp.Or(step, defaultStep)
	g.reconcile()
}

func (g *group) reconcile() {
	switch {
	case !g.started:
	case g.Stateful:
		g.replaceOne()
	default:
		g.surge()
	}
}

// surge follows a Deployment's defaults: a quarter more pods, rounded up, and a
// quarter fewer ready ones, rounded down. Pods that are terminating don't count.
func (g *group) surge() {
	var old []*pod
	var current, ready int
	for _, pod := range g.pods {
		if pod.terminating {
			continue
		}
		if pod.release == g.wanted {
			current++
		} else {
			old = append(old, pod)
		}
		if pod.ready {
			ready++
		}
	}
	g.random.Shuffle(len(old), func(i, j int) { old[i], old[j] = old[j], old[i] })
	spare, total := ready-(g.Replicas-g.Replicas/4), current+len(old)
	for _, pod := range old {
		if pod.ready && spare <= 0 {
			continue
		}
		if pod.ready {
			spare--
		}
		total--
		g.terminate(pod)
	}
	for range min(g.Replicas-current, g.Replicas+(g.Replicas+3)/4-total) {
		g.create(g.created)
	}
}

// replaceOne follows a StatefulSet: the highest ordinal first, and a pod is gone
// before its namesake starts.
func (g *group) replaceOne() {
	var next *pod
	for _, pod := range g.pods {
		if pod.terminating || !pod.ready {
			return
		}
		if pod.release != g.wanted && (next == nil || pod.ordinal > next.ordinal) {
			next = pod
		}
	}
	if next != nil {
		g.terminate(next)
	}
}

func (g *group) create(ordinal int) {
	pod := g.add(ordinal, g.now)
	g.disturb(g.now + g.step)
	g.at(g.now+g.step, func() { pod.ready = true; g.reconcile() })
}

func (g *group) terminate(pod *pod) {
	pod.terminating = true
	if pod.process != nil {
		pod.process.terminate()
	} else {
		g.remove(pod)
	}
}

func (g *group) remove(gone *pod) {
	g.pods = slices.DeleteFunc(g.pods, func(p *pod) bool { return p == gone })
	if g.Stateful {
		g.create(gone.ordinal)
	}
}
