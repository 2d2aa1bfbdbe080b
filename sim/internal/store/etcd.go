package store

import (
	"strconv"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/machine"
)

// Etcd is the record and the alive key of one lock.
type Etcd struct {
	changed func(*driver.Observation)
	keys
	queue
	revisions revisions
	// nonces makes the bytes of each write new.
	nonces uint64
}

type keys struct {
	// record is Absent, and origin empty, while its key is missing.
	record driver.Record
	origin string
	// lease is that of the alive key, or zero. vouchesFor is the key's value.
	lease      uint64
	vouchesFor string
	request    *driver.Request
	seen       *driver.Observation
	history
}

// NewEtcd returns a store without keys. changed gets what a watch would.
func NewEtcd(changed func(*driver.Observation)) *Etcd {
	empty := driver.Record{State: driver.Absent}
	return &Etcd{changed: changed, keys: keys{record: empty, seen: &driver.Observation{Record: empty, Revision: 1}}}
}

// Get implements Store.
func (e *Etcd) Get() *driver.Observation { return e.seen }

// Effects says what each write does in etcd.
var Effects = [...]etcdrules.Effect{machine.Acquire: etcdrules.Take, machine.Renew: etcdrules.Bump, machine.Release: etcdrules.Free}

// Write implements Store, with one transaction.
func (e *Etcd) Write(op machine.Op, basis *driver.Observation, w *driver.Write) (*driver.Observation, error) {
	return e.Commit(new(etcdrules.Decide(Effects[op], basis, w)))
}

// Commit carries out t.
func (e *Etcd) Commit(t *etcdrules.Txn) (*driver.Observation, error) {
	if !e.passes(t.Require, t) {
		return nil, driver.ErrConflict
	} else if t.Skip != 0 && e.passes(t.Skip, t) {
		return e.seen, nil
	}
	e.put(driver.Record{
		State: driver.Held, Holder: t.Holder, Native: true, Seq: t.Seq, Token: t.Token, Duration: t.Duration, MaxDuration: t.MaxDuration,
		Transitions: t.Transitions, Acquired: t.Acquired.UTC(), Renewed: t.Time.UTC(), Card: t.Card, Data: t.Data,
	})
	switch t.Effect {
	case etcdrules.Take:
		e.lease, e.request = 0, nil
	case etcdrules.Free:
		e.record.State, e.record.Holder, e.record.Native, e.record.Seq, e.lease = driver.Released, "", false, 0, 0
		e.record.Card = driver.Card{}
	case etcdrules.Vouch:
		e.lease, e.vouchesFor = e.nonces, t.Holder
	}
	e.publish()
	return e.seen, nil
}

// Request is that of a driver.Requester.
func (e *Etcd) Request(basis *driver.Observation, r *driver.Request) (*driver.Observation, error) {
	// Each stored request has a pointer of its own, as it has a revision in etcd.
	if e.origin == "" || !e.passes(etcdrules.SameHolder(basis)) || e.request != basis.Request {
		return nil, driver.ErrConflict
	}
	if e.request = nil; r != nil {
		e.request = new(*r)
	}
	e.publish()
	return e.seen, nil
}

func (e *Etcd) passes(test etcdrules.Test, t *etcdrules.Txn) bool {
	r := &e.record
	return (test&etcdrules.Unchanged == 0 || r.Rest == t.Basis.Rest) &&
		(test&etcdrules.NotAlive == 0 || e.lease == 0) &&
		(test&etcdrules.Held == 0 || r.Holder == t.Holder) &&
		(test&etcdrules.OnTerms == 0 || e.onTerms(t.Claim)) &&
		(test&etcdrules.OnBasisTerms == 0 || e.onTerms(t.BasisTerms())) &&
		(test&etcdrules.Vouched == 0 || e.LeaseOf(t.Holder) != 0)
}

func (e *Etcd) onTerms(c driver.Claim) bool {
	r := &e.record
	return r.Holder == c.Holder && r.Token == c.Token && r.Duration == c.Duration && r.MaxDuration == c.MaxDuration
}

func (e *Etcd) put(record driver.Record) {
	e.nonces++
	e.record = record
	e.record.Rest = strconv.FormatUint(e.nonces, 36)
	if e.origin == "" {
		e.origin = e.record.Rest
	}
}

func (e *Etcd) publish() {
	next := new(etcdrules.Observe(&e.record, int64(e.lease)))
	e.overlay(next)
	next.Revision, next.Origin, next.Request = e.revisions.after(e.seen.Revision), e.origin, e.request
	e.note(e.seen, next)
	e.seen = next
	e.changed(e.seen)
}

// Lease is the native lease of the alive key, or zero.
func (e *Etcd) Lease() uint64 { return e.lease }

// LeaseOf is Lease if the alive key vouches for holder, and otherwise zero.
func (e *Etcd) LeaseOf(holder string) uint64 {
	if e.vouchesFor != holder {
		return 0
	}
	return e.lease
}

// Expire ends the native lease, and with it the alive key.
func (e *Etcd) Expire() {
	if e.lease != 0 {
		e.lease = 0
		e.publish()
	}
}

// Delete implements Store, for all keys.
func (e *Etcd) Delete() {
	if e.origin != "" {
		e.record, e.origin, e.lease, e.request = driver.Record{State: driver.Absent}, "", 0, nil
		e.publish()
	}
}

// Blank implements Store.
func (e *Etcd) Blank() {
	if e.record.State == driver.Held {
		blanked := e.record
		blanked.State, blanked.Holder, blanked.Native, blanked.Seq, blanked.Card = driver.Blanked, "", false, 0, driver.Card{}
		e.put(blanked)
		e.publish()
	}
}

// Garble implements Store.
func (e *Etcd) Garble(string) {
	e.put(driver.Record{State: driver.Garbled})
	e.publish()
}

// Edit implements Store. A write to another key moves only the revision.
func (e *Etcd) Edit() { e.publish() }

// Backup implements Store.
func (e *Etcd) Backup() func() {
	saved := e.keys
	return func() {
		e.keys = saved
		if e.revisions.restores++; e.created > 0 {
			e.publish()
		}
	}
}
