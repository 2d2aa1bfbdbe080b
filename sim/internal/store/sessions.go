package store

import (
	"errors"
	"slices"
	"strconv"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// queued is a key under the prefix where candidates of the concurrency package queue.
type queued struct {
	holder  string
	created int64
	lease   uint64
}

// queue is those keys. Deletions and restores leave it alone.
type queue struct {
	sessions []*queued
	// guard is zero if it is missing.
	guard   queued
	created int64
}

// rival is the session that holds the lock, or nil.
func (e *Etcd) rival() *queued {
	if len(e.sessions) == 0 || etcdrules.Waits(e.sessions[0].created, e.guard.created) && e.guard.holder == e.record.Holder {
		return nil
	}
	return e.sessions[0]
}

func (e *Etcd) overlay(seen *driver.Observation) {
	if rival := e.rival(); rival != nil {
		etcdrules.HeldBySession(seen, rival.holder, "/"+strconv.FormatInt(rival.created, 16))
	}
}

// Campaign adds a session.
func (e *Etcd) Campaign(holder string, lease uint64) {
	e.created++
	e.sessions = append(e.sessions, &queued{holder, e.created, lease})
	e.publish()
}

// First is the lease of the session that has no older key to wait for, or zero.
func (e *Etcd) First() uint64 {
	if len(e.sessions) == 0 || e.guard.created != 0 && e.guard.created < e.sessions[0].created {
		return 0
	}
	return e.sessions[0].lease
}

// Revoke deletes the session or the guard key that is on a lease.
func (e *Etcd) Revoke(lease uint64) {
	if e.guard.lease == lease {
		e.guard = queued{}
	} else if i := slices.IndexFunc(e.sessions, func(k *queued) bool { return k.lease == lease }); i >= 0 {
		e.sessions = slices.Delete(e.sessions, i, i+1)
	} else {
		return
	}
	e.publish()
}

// Sweep deletes the guard key if it names holder.
func (e *Etcd) Sweep(holder string) {
	if e.guard.holder == holder {
		e.Revoke(e.guard.lease)
	}
}

var errPriorRight = errors.New("a candidate of the concurrency package has a prior right")

// CommitGuarded is Commit for a lock that has sessions. Unless lease is zero, a release
// deletes the guard key and any other write puts it on that lease.
func (e *Etcd) CommitGuarded(t *etcdrules.Txn, lease uint64) (*driver.Observation, error) {
	if !e.passes(t.Require, t) || t.Effect == etcdrules.Take && e.rival() != nil {
		return nil, driver.ErrConflict
	}
	switch {
	case lease == 0:
	case t.Effect == etcdrules.Free:
		e.guard = queued{}
	case e.rival() == nil:
		if e.guard.created == 0 {
			e.created++
			e.guard.created = e.created
		}
		e.guard.holder, e.guard.lease = t.Holder, lease
	}
	seen, err := e.Commit(t)
	switch {
	case e.rival() == nil || t.Effect == etcdrules.Free:
		return seen, err
	case t.Effect == etcdrules.Take:
		return nil, errPriorRight
	}
	return nil, driver.ErrConflict
}
