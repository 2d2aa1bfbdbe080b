package measure

import (
	"slices"
	"strings"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Backend is a kind of lock.
type Backend string

// The backends. Multi is a ConfigMap and a Lease.
const (
	Lease     Backend = worker.Lease
	ConfigMap Backend = worker.ConfigMap
	Multi     Backend = "multi"
	Etcd      Backend = worker.Etcd
)

func (b Backend) kinds() []string {
	if b == Multi {
		return []string{worker.ConfigMap, worker.Lease}
	}
	return []string{string(b)}
}

// Contender is one library on one backend, set up one way.
type Contender struct {
	Library fleet.Program
	Backend Backend
	// Basic has a Role with get, create and update alone, which is all that client-go uses.
	Basic bool `json:",omitempty"`
	// Tuned is client-go with a request timeout and ReleaseOnCancel.
	Tuned bool `json:",omitempty"`
	// Gated work runs on through a lapse. Short also has the timings of that name, whatever the plan's are.
	Gated, Short bool `json:",omitempty"`
}

// Short are the timings of a Short contender.
var Short = timing.Timings(worker.ShortTimings)

// Contenders are all that can be measured.
var Contenders = slices.Concat(
	onKubernetes(Lease, fleet.ClientGo), onKubernetes(ConfigMap, fleet.ClientGoOld), onKubernetes(Multi, fleet.ClientGoOld),
	[]Contender{{Library: fleet.Leasehold, Backend: Etcd}, {Library: fleet.Concurrency, Backend: Etcd}},
	[]Contender{
		{Library: fleet.Leasehold, Backend: Lease, Gated: true}, short(Lease),
		{Library: fleet.Leasehold, Backend: Lease, Gated: true, Short: true, Basic: true},
		{Library: fleet.ClientGoGated, Backend: Lease, Gated: true, Tuned: true},
		short(ConfigMap), short(Multi), {Library: fleet.Leasehold, Backend: Etcd, Gated: true}, short(Etcd),
	},
)

func short(backend Backend) Contender {
	return Contender{Library: fleet.Leasehold, Backend: backend, Gated: true, Short: true}
}

// Ungated contenders are in the sections that count lost terms.
func (c Contender) Ungated() bool { return !c.Gated }

// BesideTheGate contenders are in the sections on the gate: those that have one, and etcd's only peer.
func (c Contender) BesideTheGate() bool { return c.Gated || c.Library == fleet.Concurrency }

func onKubernetes(backend Backend, peer fleet.Program) []Contender {
	return []Contender{
		{Library: fleet.Leasehold, Backend: backend}, {Library: fleet.Leasehold, Backend: backend, Basic: true},
		{Library: peer, Backend: backend}, {Library: peer, Backend: backend, Tuned: true},
	}
}

// String is such as "lease/client-go-tuned".
func (c Contender) String() string { return string(c.Backend) + "/" + c.Setup() }

// Setup is the name without the backend.
func (c Contender) Setup() string {
	name := strings.TrimSuffix(string(c.Library), "-v0.23")
	switch {
	case c.Short:
		name += "-short"
	case c.Gated && c.Ours():
		name += "-gated"
	}
	switch {
	case c.Basic:
		return name + "-basic"
	case c.Tuned && !c.Gated:
		return name + "-tuned"
	}
	return name
}

// Ours reports whether the library is leasehold.
func (c Contender) Ours() bool { return c.Library == fleet.Leasehold }

// leanest is the program that links no other store than the contender's, as a user's would.
func (c Contender) leanest() fleet.Program {
	switch {
	case !c.Ours():
		return c.Library
	case c.Backend == Etcd:
		return fleet.EtcdOnly
	}
	return fleet.KubeOnly
}

// Headline contenders get larger samples, and the costly measurements.
func (c Contender) Headline() bool { return c.Backend == Lease || c.Backend == Etcd }

// releases is false where a shutdown is no different from a crash.
func (c Contender) releases() bool { return c.Ours() || c.Tuned || c.Backend == Etcd }

// sample is how many elections a contender gets, if the headline ones get n.
func (c Contender) sample(n int) int {
	if c.Headline() {
		return n
	}
	return (n + 3) / 4
}
