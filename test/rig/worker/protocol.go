// Package worker is the part that all worker programs share, whichever library
// elects them. A program reads [Command]s from standard input and writes an
// [Event] per line of standard output, both as JSON. SIGTERM shuts it down.
package worker

import "time"

// The kinds of lock.
const (
	Lease     = "lease"
	ConfigMap = "configmap"
	Etcd      = "etcd"
	Postgres  = "postgres"
	File      = "file"
)

// Lock names one lock. Namespace is for the Kubernetes kinds.
type Lock struct{ Kind, Namespace, Name string }

// Timings are an election's durations. All but the maximum, which only leasehold has, must be set.
type Timings struct{ LeaseDuration, RenewDeadline, RetryPeriod, MaxLeaseDuration time.Duration }

// DefaultTimings are those of leasehold and of Kubernetes' own controllers.
var DefaultTimings = Timings{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// ShortTimings fail over three times as fast, and stretch for a slow store.
var ShortTimings = Timings{LeaseDuration: 5 * time.Second, RenewDeadline: 3300 * time.Millisecond, RetryPeriod: 1100 * time.Millisecond, MaxLeaseDuration: 2 * time.Minute}

// Kube is the way to an API server.
type Kube struct {
	Host, Token, CAFile string
	CAData              []byte
}

// Config tells a candidate what to campaign for.
type Config struct {
	Identity string
	// Locks are all held together. For client-go, a ConfigMap and then a Lease mean "configmapsleases".
	Locks []Lock
	Kube  Kube
	// Endpoints are etcd's, without TLS.
	Endpoints []string
	// Postgres is a connection string.
	Postgres string
	Timings
	// Tuned gives client-go a request timeout of half RenewDeadline, and ReleaseOnCancel.
	Tuned bool
	// Gated runs leasehold's work under RunGated. The worker of client-go v0.38 always has its gate.
	Gated bool
	// Shards makes leasehold's candidate a replica of a group with so many.
	Shards int
	// Priority is leasehold's.
	Priority int
	// Neighbours has leasehold follow so many other Leases on the same transport, to share a watch.
	Neighbours int
	// Drain is how long the work goes on after a shutdown, or after it was asked to hand over.
	Drain time.Duration
	// DrainsOne limits that to the first shard that is asked to move.
	DrainsOne bool
	// Step is the time between steps of work: 10ms if zero.
	Step time.Duration
	// Crowded candidates stand for processes on different machines, but share one.
	// They log nothing, leave no proof of death, and report the end of their work.
	Crowded bool
	// Shared candidates of a crowd use the same connections, as far as the library can.
	Shared bool
	// Bounded candidates report the end of their work, without being Crowded.
	Bounded bool
}

// ReportsEnd is true if work goes on until it has Ended, rather than until its latest step.
func (c *Config) ReportsEnd() bool { return c.Crowded || c.Bounded }

// Command starts a candidate, or stops one, or else asks for Usage. Candidates are numbered from zero.
type Command struct {
	Start *Config
	Stop  *int
	// Weigh adds memory to the Usage.
	Weigh bool
}

// EventKind says which fields of an [Event] count.
type EventKind string

// The kinds of event.
const (
	// Worked is one step of work, taken At a moment of a Candidate's Term'th term, on a Shard if it has any.
	Worked EventKind = "worked"
	// Ended follows the last step of a candidate that ReportsEnd.
	Ended EventKind = "ended"
	// Restarted says that gated work was stopped for good, where a service would exit. The
	// candidate campaigns again with a new elector. A new term alone is no restart.
	Restarted EventKind = "restarted"
	// Stretched gives a gated leader's Lease in force, whenever that has changed.
	Stretched EventKind = "stretched"
	// Used answers a command with Usage.
	Used EventKind = "used"
)

// Event is one line of a worker's output.
type Event struct {
	Kind            EventKind
	At              time.Duration
	Candidate, Term int           `json:",omitempty"`
	Shard           int           `json:",omitempty"`
	Token           uint64        `json:",omitempty"`
	Lease           time.Duration `json:",omitempty"`
	Usage           Usage         `json:",omitzero"`
}

// Usage is what a process has sent since it started and, if weighed, what it holds.
type Usage struct {
	Requests, Writes      int64
	Goroutines            int
	HeapBytes, StackBytes uint64
}
