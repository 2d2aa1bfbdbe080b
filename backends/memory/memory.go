// Package memory is a lock that lives in one process, for testing a service
// without a cluster. A test can make it fail, hang, or depose the leader. It uses
// no timer and no goroutine, so it works under testing/synctest.
package memory

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	"github.com/leasehold/leasehold/election/driver"
)

// Lock is one client of an in-memory store. Any number of electors may share it.
type Lock struct {
	store *store
	*faults
}

// faults are guarded by family.mu. They also strike the seats of a group of shards.
type faults struct {
	err     error
	hanging bool
}

// family is a store and its siblings.
type family struct {
	mu       sync.Mutex
	siblings map[string]*store
	// changed is closed when any record or any client's faults change.
	changed chan struct{}
}

func (f *family) sibling(name string) *store {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.siblings == nil {
		f.siblings = map[string]*store{}
	}
	if f.siblings[name] == nil {
		f.siblings[name] = f.newStore(name)
	}
	return f.siblings[name]
}

func (f *family) newStore(name string) *store {
	return &store{family: f, name: name, current: driver.Observation{Record: driver.Record{State: driver.Absent}}}
}

type store struct {
	*family
	name string

	current driver.Observation
	// past is every state before current, and founding what it was at the last
	// claim on a missing record.
	past, founding driver.Past
}

// New returns a lock that nobody holds. The name appears in logs; two locks with
// one name are still separate.
func New(name string) *Lock {
	f := &family{changed: make(chan struct{})}
	return &Lock{store: f.newStore("memory/" + name), faults: new(faults)}
}

// Client returns another way to the same lock, with faults of its own. Give each
// candidate one in order to cut off only some of them.
func (l *Lock) Client() *Lock { return &Lock{store: l.store, faults: new(faults)} }

// Fail makes this client's requests fail with err until Heal.
func (l *Lock) Fail(err error) { l.setFault(err, false) }

// Hang makes this client's requests and watches wait until Heal, as in a partition.
func (l *Lock) Hang() { l.setFault(nil, true) }

// Heal ends Fail and Hang. Requests that still wait are then carried out.
func (l *Lock) Heal() { l.setFault(nil, false) }

func (l *Lock) setFault(err error, hanging bool) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.err, l.hanging = err, hanging
	l.store.broadcast()
}

// Depose gives the lock to a holder that never renews. The leader loses its term
// at once, and a lease duration later a candidate takes over.
func (l *Lock) Depose() {
	l.store.edit(func(r *driver.Record) {
		r.State, r.Holder, r.Native, r.Seq, r.Card = driver.Held, "usurper", false, 0, driver.Card{}
		r.Transitions++
	})
}

// Delete removes the record, as kubectl delete would.
func (l *Lock) Delete() {
	l.store.edit(func(r *driver.Record) { *r = driver.Record{State: driver.Absent} })
}

// Holder is the identity that the record names, or empty.
func (l *Lock) Holder() string {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	return l.store.current.Identity()
}

// Stores implements election.Lock.
func (l *Lock) Stores() []driver.Store { return []driver.Store{conn{l}} }

func (s *store) edit(change func(*driver.Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.current.Record
	change(&record)
	s.put(record, nil)
}

func (s *store) put(record driver.Record, request *driver.Request) {
	next := driver.Observation{Record: record, Request: request, Revision: s.current.Revision + 1, Origin: s.current.Origin}
	if record.State == driver.Absent {
		next.Origin = ""
	} else if next.Origin == "" {
		next.Origin = strconv.FormatUint(next.Revision, 10)
	}
	if s.current.State == driver.Absent {
		s.founding = s.past
	} else {
		s.past.Note(&s.current.Record)
	}
	s.current = next
	s.broadcast()
}

func (s *store) broadcast() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// when runs act, with the store locked, as soon as this client can reach the
// store and ready holds.
func (l *Lock) when(ctx context.Context, ready func() bool, act func() error) (driver.Observation, error) {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && l.err == nil && (l.hanging || !ready()) {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	err := cmp.Or(ctx.Err(), l.err)
	if err == nil {
		err = act()
	}
	if err != nil {
		return driver.Observation{}, err
	}
	return s.current, nil
}
