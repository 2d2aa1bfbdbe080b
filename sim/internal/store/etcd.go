package store

import (
	"strconv"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

// Etcd is the record and the alive key of one lock.
type Etcd struct {
	changed func(*driver.Observation)
	keys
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

// Write implements Store, with one transaction.
func (e *Etcd) Write(op machine.Op, basis *driver.Observation, w *driver.Write) (*driver.Observation, error) {
	switch {
	case op == machine.Acquire && (basis.Rest != e.record.Rest || e.lease != 0 && !basis.Alive),
		op != machine.Acquire && !e.heldBy(w):
		return nil, driver.ErrConflict
	case op == machine.Renew && e.LeaseOf(w.Holder) != 0 && basis.Duration == w.Duration:
		return e.seen, nil
	}
	transitions := basis.Transitions
	if basis.State != driver.Absent && basis.Holder != w.Holder {
		transitions++
	}
	e.hold(w, transitions)
	if op == machine.Release {
		e.record.State, e.record.Holder, e.record.Native, e.record.Seq = driver.Released, "", false, 0
	}
	if op != machine.Renew {
		e.lease = 0
	}
	e.commit()
	return e.seen, nil
}

func (e *Etcd) heldBy(w *driver.Write) bool {
	return e.record.Holder == w.Holder
}

func (e *Etcd) hold(w *driver.Write, transitions int64) {
	e.put(driver.Record{
		State: driver.Held, Holder: w.Holder, Native: true, Seq: w.Seq, Token: w.Token, Duration: w.Duration,
		Transitions: transitions, Acquired: w.Acquired.UTC(), Renewed: w.Time.UTC(),
	})
}

func (e *Etcd) put(record driver.Record) {
	e.nonces++
	e.record = record
	e.record.Rest = strconv.FormatUint(e.nonces, 36)
	if e.origin == "" {
		e.origin = e.record.Rest
	}
}

func (e *Etcd) commit() {
	next := &driver.Observation{Record: e.record, Alive: e.lease != 0, Revision: e.revisions.after(e.seen.Revision), Origin: e.origin}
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

// Vouch writes the alive key together with a bump of the record, if w's claim
// holds the record and the key is missing. It reports whether it did.
func (e *Etcd) Vouch(w *driver.Write) bool {
	if !e.heldBy(w) || e.LeaseOf(w.Holder) != 0 {
		return false
	}
	e.hold(w, e.record.Transitions)
	e.lease, e.vouchesFor = e.nonces, w.Holder
	e.commit()
	return true
}

// Expire ends the native lease, and with it the alive key.
func (e *Etcd) Expire() {
	if e.lease != 0 {
		e.lease = 0
		e.commit()
	}
}

// Delete implements Store, for both keys.
func (e *Etcd) Delete() {
	if e.origin != "" {
		e.record, e.origin, e.lease = driver.Record{State: driver.Absent}, "", 0
		e.commit()
	}
}

// Blank implements Store.
func (e *Etcd) Blank() {
	if e.record.State == driver.Held {
		blanked := e.record
		blanked.State, blanked.Holder, blanked.Native, blanked.Seq = driver.Blanked, "", false, 0
		e.put(blanked)
		e.commit()
	}
}

// Garble implements Store.
func (e *Etcd) Garble(string) {
	e.put(driver.Record{State: driver.Garbled})
	e.commit()
}

// Edit implements Store. A write to another key moves only the revision.
func (e *Etcd) Edit() { e.commit() }

// Backup implements Store.
func (e *Etcd) Backup() func() {
	saved := e.keys
	return func() {
		e.keys = saved
		e.revisions.restores++
	}
}
