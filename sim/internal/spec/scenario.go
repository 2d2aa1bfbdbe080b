// Package spec describes scenarios, and reads and writes them as YAML.
package spec

import (
	"cmp"
	"slices"
	"time"
)

// Scenario is everything that happens in one simulation, but for chance.
type Scenario struct {
	About    string
	Duration time.Duration
	Seed     uint64
	// Latency is that of a healthy store.
	Latency Latency
	Groups  []Group
	Events  []Event
}

// Latency is a log-normal distribution of round trips, or a constant one if its
// two quantiles are equal.
type Latency struct{ P50, P99 time.Duration }

// Constant is a latency that never varies.
func Constant(d time.Duration) Latency { return Latency{d, d} }

// Healthy is the latency of a scenario that names none.
var Healthy = Latency{P50: 5 * time.Millisecond, P99: 25 * time.Millisecond}

// Group is a set of pods that are rolled out together.
type Group struct {
	Name     string
	Replicas int
	Release  Release
	// Stateful pods keep their names, and are replaced one at a time.
	Stateful bool
	// Job names the work that only one may do at a time.
	Job string
	// Identity, if set, is given to every pod in place of its name.
	Identity string
	// SameHost pods share the directory that holds proofs of life.
	SameHost bool
	Start    time.Duration
	// Drain is how long the work needs to return, and Grace how long a pod that
	// was told to stop has before it is killed.
	Drain, Grace time.Duration

	// Priority is leasehold's. With NoRequests its pods know nothing of handovers, as in the first release.
	Priority   int
	NoRequests bool

	// RequestTimeout and ReleaseOnCancel are client-go's settings.
	RequestTimeout  time.Duration
	ReleaseOnCancel bool

	line int
}

// GracePeriod is Grace, or Kubernetes' default.
func (g *Group) GracePeriod() time.Duration { return cmp.Or(g.Grace, 30*time.Second) }

// Targets of an event, besides the names of groups and pods. No target means
// every pod, present or future.
const (
	Leader  = "leader"
	Standby = "standby"
)

// Event is a fault or a rollout. Which fields count depends on Do.
type Event struct {
	Do Action
	// For is how long it lasts; zero is for good, unless Do has a default.
	At, For, Every time.Duration
	Who            string
	// Lock is the store that is hit. The zero value is all of them.
	Lock Lock
	// Part narrows that down to some of a group's records.
	Part Part
	// Share is the part of the requests that is hit. Zero is all of them.
	Share   float64
	Latency Latency
	Side    Side
	By      time.Duration
	// Rate is how much faster a clock runs; negative is slower.
	Rate  float64
	Verbs Verbs
	To    Release

	line int
}

// Lasts is how long one occurrence lasts. Zero is for good.
func (e *Event) Lasts() time.Duration { return cmp.Or(e.For, actions[e.Do].lasts) }

// Side is the leg of a round trip that is slow.
type Side uint8

// The sides.
const (
	BothWays Side = iota
	Requests
	Replies
)

// Verbs is a set of RBAC verbs.
type Verbs uint8

// The verbs that an election uses.
const (
	Get Verbs = 1 << iota
	Create
	Update
	Patch
	Watch
	// Guard is the right to write the key in etcd that keeps the concurrency package waiting.
	Guard
)

var verbNames = []string{"get", "create", "update", "patch", "watch", "guard"}

// Names lists the verbs in the set.
func (v Verbs) Names() []string {
	var names []string
	for i, name := range verbNames {
		if v&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Clone returns a copy whose groups and events can be changed.
func (s *Scenario) Clone() *Scenario {
	clone := *s
	clone.Groups, clone.Events = slices.Clone(s.Groups), slices.Clone(s.Events)
	return &clone
}

// Releases points at every release in the scenario.
func (s *Scenario) Releases() []*Release {
	var all []*Release
	for i := range s.Groups {
		all = append(all, &s.Groups[i].Release)
	}
	for i := range s.Events {
		if s.Events[i].Do == Rollout {
			all = append(all, &s.Events[i].To)
		}
	}
	return all
}

// Locks lists every store that some release uses, each once.
func (s *Scenario) Locks() []Lock {
	var locks []Lock
	for _, release := range s.Releases() {
		for _, lock := range release.Locks {
			if !slices.Contains(locks, lock) {
				locks = append(locks, lock)
			}
		}
	}
	return locks
}
