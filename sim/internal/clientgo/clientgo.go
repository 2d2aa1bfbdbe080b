// Package clientgo models the elector of k8s.io/client-go, flaws included. The
// module in sim/conformance holds each generation to the real one, request by
// request.
package clientgo

import (
	"errors"
	"math"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// The versions, as the N of v0.N, that changed what the elector does.
const (
	// A failed read no longer wipes the cached object.
	keepsCacheSince = 26
	// A standby waits for the record's duration instead of its own.
	RecordDurationSince = 27
	// A leader tries an update before it reads.
	updateFirstSince = 30
	// A release gives up after RenewDeadline.
	releaseTimeoutSince = 31
	// The ticker for retries starts before the first try, and a tick that comes
	// during a try is kept.
	keepsTicksSince = 32
	// A release reads the lock first, but still trusts the cached holder.
	releaseReadsSince = 34
	// A release starts again after a conflict.
	releaseRetriesSince = 37
	// A release leaves another's lock alone.
	releaseChecksSince = 38
	// Recovery and the WriteGate can be asked for.
	RecoverySince = 38
)

// Never is a deadline that doesn't come.
const Never = time.Duration(math.MaxInt64)

// Config is what an application gives the elector.
type Config struct {
	// Version is the N of v0.N.
	Version  int
	Identity string
	timing.Timings
	// Members is 1, or 2 for a ConfigMap and a Lease.
	Members int
	// ConfigMap is set if the first member is one.
	ConfigMap       bool
	ReleaseOnCancel bool
	// Recovery is set if the work runs on behind the WriteGate after a missed deadline.
	Recovery bool
}

// Record is a LeaderElectionRecord.
type Record struct {
	Holder            string
	Seconds           int
	Acquired, Renewed time.Time
	Transitions       int
}

// Object is a stored record.
type Object struct {
	Record
	// Unreadable is set if the record can't be parsed.
	Unreadable   bool
	Version, UID uint64
}

// Verb is a kind of request.
type Verb uint8

// The verbs.
const (
	Get Verb = iota
	Create
	Update
)

func (v Verb) String() string { return [...]string{"get", "create", "update"}[v] }

// Request is one call to the API server.
type Request struct {
	Verb   Verb
	Member int
	Object Object
	// Unchecked marks a write over a holder that the elector never judged.
	Unchecked bool
}

// The API server's answers that the elector tells apart from other failures.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrConflict = errors.New("conflict")
)

// Limit ends a wait early, as a context does.
type Limit struct {
	Deadline time.Duration
	// Shutdown is set if the application's shutdown ends the wait too.
	Shutdown bool
}

// Host is the process that an elector runs in.
type Host interface {
	// Now is monotonic.
	Now() time.Duration
	Wall() time.Time
	// Jitter draws a duration evenly.
	Jitter(least, most time.Duration) time.Duration
	ShuttingDown() bool
	// Sleep returns at the given time, or at shutdown.
	Sleep(until time.Duration)
	// Call fails as soon as the limit is reached.
	Call(Request, Limit) (Object, error)
	// Lead starts the work, which is cancelled when Run returns.
	Lead()
	// SetGate shuts or opens the WriteGate, which Lead opens first. Only Recovery uses it.
	SetGate(open bool)
}
