// Package worker is the part that all worker programs share, whichever library
// elects them. A worker takes a [Config] as its one argument and writes an
// [Event] per line of standard output, both as JSON. SIGTERM shuts it down.
package worker

import "time"

// The kinds of lock.
const (
	Lease     = "lease"
	ConfigMap = "configmap"
	Etcd      = "etcd"
)

// Lock names one lock. Namespace is for the Kubernetes kinds.
type Lock struct{ Kind, Namespace, Name string }

// Timings are an election's durations. All three must be set.
type Timings struct{ LeaseDuration, RenewDeadline, RetryPeriod time.Duration }

// DefaultTimings are those of leasehold and of Kubernetes' own controllers.
var DefaultTimings = Timings{15 * time.Second, 10 * time.Second, 2 * time.Second}

// Config tells a worker what to campaign for.
type Config struct {
	Identity string
	// Locks are all held together. For client-go, a ConfigMap and then a Lease mean "configmapsleases".
	Locks []Lock
	// Kubeconfig is a file; Endpoints are etcd's, without TLS.
	Kubeconfig string
	Endpoints  []string
	Timings
	// Tuned gives client-go a request timeout of half RenewDeadline, and ReleaseOnCancel.
	Tuned bool
	// Drain is how long the work goes on after SIGTERM.
	Drain time.Duration
	// Step is the time between steps of work: 10ms if zero.
	Step time.Duration
	// CollectGarbage does so before each report of usage, which makes HeapBytes current.
	CollectGarbage bool
}

// EventKind says which fields of an [Event] count.
type EventKind string

// The kinds of event.
const (
	// Worked is one step of work, taken At a moment of the process's Term'th term.
	Worked EventKind = "worked"
	// Used reports Usage: first when the worker is about to campaign, then every second.
	Used EventKind = "used"
)

// Event is one line of a worker's output.
type Event struct {
	Kind  EventKind
	At    time.Duration
	Term  int    `json:",omitempty"`
	Token uint64 `json:",omitempty"`
	Usage Usage  `json:",omitzero"`
}

// Usage is what a worker holds of its runtime.
type Usage struct {
	Goroutines int
	// HeapBytes were live at the last garbage collection.
	HeapBytes uint64
}
