// Package driver is the contract between an election and the store that keeps
// its lock. Only authors of backends need it; package locktest checks an
// implementation against it.
//
// A store decides nothing. It makes conditional writes and reports what it
// holds. Retries, timeouts and the choice of connection belong to the caller,
// so a call should be one round trip and must not be repeated internally
// unless the first try is known to have changed nothing.
package driver

import "context"

// Lock is what an election is held on: one store, or several that must all be
// held at once.
type Lock interface {
	// Stores lists the members in the order in which they are acquired.
	Stores() []Store
}

// Store is one place that keeps one record. It is safe for concurrent use, also
// by several electors.
type Store interface {
	// Name is shown to people, as in "lease/shop/billing". Two members of one
	// lock may have the same name only if they are Locators in different places.
	Name() string

	// Dial returns a connection without blocking; the first call on it does
	// the I/O. With fresh set, the caller suspects the connections that it has,
	// and the result must not rest on one that was opened long before.
	Dial(fresh bool) Conn
}

// Locator is a Store whose name may also be in use elsewhere, such as in another
// cluster.
type Locator interface {
	// Location names the server to people, as in "10.0.0.1:6443". It holds no secret.
	Location() string
}

// Family is a Store that can keep a group of shards: it stores Write.Data, and has
// room for more records beside its own.
type Family interface {
	// Sibling returns the store whose name is this one's, a dot and suffix, which is
	// made of lower-case letters, digits and inner hyphens. It does no I/O, and fails
	// only if that name is too long. Siblings share their connections where they can,
	// and needn't be Families themselves.
	Sibling(suffix string) (Store, error)
}

// Conn is one connection to a store. Its calls may overlap, return soon after
// their context ends, and report failure as errors.go describes. A write that
// succeeds returns the state that it left behind.
type Conn interface {
	// Get reads the record linearizably. A missing record is not an error.
	Get(ctx context.Context) (Observation, error)

	// Acquire stores a new claim, provided that the store is still as basis
	// found it.
	Acquire(ctx context.Context, basis Observation, w Write) (Observation, error)

	// Renew succeeds only while w's claim holds the record. Afterwards nobody's
	// wait may count any time from before the call: either the record differs
	// from all that it has been, or it was Alive.
	//
	// basis is the caller's newest sight of the claim. A store may also require
	// that it is current, unless w.Overlap is set.
	//
	// The result has the duration that is really stored, even if nothing was
	// written. With w.Overlap, a duration that differs is stored whatever basis says.
	//
	// A late write must not shorten the lease under a leader that counts on more.
	// So a write with a MaxDuration and without Overlap may shorten the stored
	// duration only if the record is exactly as basis found it, and no renewal with
	// a greater Seq has succeeded. Otherwise it fails with ErrConflict. A store
	// whose renewals all change the record gets the second from the first.
	Renew(ctx context.Context, basis Observation, w Write) (Observation, error)

	// Release marks the record Released, on the same conditions as Renew. The
	// token and the duration stay.
	Release(ctx context.Context, basis Observation, w Write) (Observation, error)

	// Close frees all that the connection holds, goroutines included, before it
	// returns. It is called once, after every call has returned.
	Close()
}

// Watcher is a Conn that can report changes as they happen.
type Watcher interface {
	// Watch calls deliver with the current state, which it may leave out if
	// that is Absent, and then with later states, in order and one at a
	// time. It returns when ctx ends or the stream breaks; nil means that
	// the store ended it in the ordinary way. The caller then watches anew.
	Watch(ctx context.Context, deliver func(Observation)) error
}

// Historian is a Conn that can tell a new lock from one that was deleted a moment
// ago. Without it, work under a claim on a missing record waits a full lease.
type Historian interface {
	// LookBack reports what the store remembers of the lock from before the write
	// that claimed shows, which was an Acquire of an Absent record. A history that
	// has been truncated will do, as long as it reaches back to that write.
	LookBack(ctx context.Context, claimed Observation) (Past, error)
}

// Announcer is a Store that tells others about changes of leader, such as with
// Kubernetes Events. Announce runs apart from renewals, and its failure has no
// effect on the election.
type Announcer interface {
	// Announce reports that identity began or stopped leading. last is the
	// caller's newest sight of the record.
	Announce(ctx context.Context, last Observation, identity string, leading bool) error
}

// Single makes a lock of one store.
func Single(store Store) Lock { return single{store} }

type single struct{ store Store }

func (s single) Stores() []Store { return []Store{s.store} }
