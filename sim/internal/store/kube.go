package store

import (
	"strconv"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

// Kube is one Lease or ConfigMap.
type Kube struct {
	kind    kuberecord.Kind
	changed func(*driver.Observation)
	object
	history
	revisions revisions
	created   uint64
}

type object struct {
	fields  kuberecord.Fields
	seen    *driver.Observation
	request *driver.Request
	// uid is zero while there is no object.
	uid, revision uint64
	origin        string
}

var absent = &driver.Observation{Record: driver.Record{State: driver.Absent}}

// NewKube returns a store without an object. changed gets what a watch would.
func NewKube(kind kuberecord.Kind, changed func(*driver.Observation)) *Kube {
	return &Kube{kind: kind, changed: changed, object: object{seen: absent}}
}

// Get implements Store.
func (k *Kube) Get() *driver.Observation { return k.seen }

// Write implements Store, with a POST, a PUT or a JSON Patch.
func (k *Kube) Write(op machine.Op, basis *driver.Observation, w *driver.Write) (*driver.Observation, error) {
	if !k.allows(op, basis, w) {
		return nil, driver.ErrConflict
	}
	switch op {
	case machine.Acquire:
		k.fields, k.request = k.fields.Acquire(w), nil
	case machine.Renew:
		k.fields = k.fields.Renew(w)
	default:
		k.fields = k.fields.Release(w)
	}
	k.commit()
	return k.seen, nil
}

// Request implements Store, with a PUT.
func (k *Kube) Request(basis *driver.Observation, r *driver.Request) (*driver.Observation, error) {
	if k.uid == 0 || basis.Origin != k.origin || basis.Revision != k.revision {
		return nil, driver.ErrConflict
	}
	k.request = r
	k.commit()
	return k.seen, nil
}

func (k *Kube) allows(op machine.Op, basis *driver.Observation, w *driver.Write) bool {
	switch {
	case basis.Origin != k.origin:
		return false
	case op == machine.Acquire:
		return k.uid == 0 || basis.Revision == k.revision
	case basis.Holder != w.Holder:
		return false
	case !w.Overlap:
		return basis.Revision == k.revision
	}
	return k.fields.Spec.Holder == w.Holder
}

func (k *Kube) commit() {
	if k.uid == 0 {
		k.created++
		k.uid, k.origin = k.created, strconv.FormatUint(k.created, 10)
	}
	k.revision = k.revisions.after(k.revision)
	next := &driver.Observation{Record: k.fields.Record(), Request: k.request, Revision: k.revision, Origin: k.origin}
	k.note(k.seen, next)
	k.seen = next
	k.changed(k.seen)
}

// Serve answers a request from client-go.
func (k *Kube) Serve(r *clientgo.Request) (clientgo.Object, error) {
	switch {
	case r.Verb == clientgo.Create && k.uid != 0:
		return clientgo.Object{}, clientgo.ErrExists
	case r.Verb != clientgo.Create && k.uid == 0:
		return clientgo.Object{}, clientgo.ErrNotFound
	case r.Verb == clientgo.Update && (r.Object.Version != k.revision || r.Object.UID != k.uid):
		return clientgo.Object{}, clientgo.ErrConflict
	case r.Verb != clientgo.Get:
		k.Overwrite(r.Object.Record)
	}
	s := &k.fields.Spec
	return clientgo.Object{
		Record:     clientgo.Record{Holder: s.Holder, Seconds: int(s.Seconds), Acquired: s.Acquired, Renewed: s.Renewed, Transitions: int(s.Transitions)},
		Unreadable: s.Garbage != "", Version: k.revision, UID: k.uid,
	}, nil
}

// Overwrite stores a record as client-go does, leaving our annotation in place.
func (k *Kube) Overwrite(r clientgo.Record) {
	precision := time.Microsecond
	if k.kind == kuberecord.ConfigMap {
		precision = time.Second
	}
	k.setSpec(kuberecord.Spec{
		Holder: r.Holder, Seconds: int64(r.Seconds), Transitions: int64(r.Transitions),
		Acquired: r.Acquired.Truncate(precision).UTC(), Renewed: r.Renewed.Truncate(precision).UTC(),
	})
}

// setSpec keeps the revision if nothing changes.
func (k *Kube) setSpec(s kuberecord.Spec) {
	if s != k.fields.Spec {
		k.fields.Spec = s
		k.commit()
	}
}

// Delete implements Store.
func (k *Kube) Delete() {
	if k.uid == 0 {
		return
	}
	last := k.fields.Deleted()
	k.note(k.seen, absent)
	k.object = object{seen: absent, revision: k.revisions.after(k.revision)}
	k.changed(&driver.Observation{Record: last, Revision: k.revision})
}

// Blank implements Store.
func (k *Kube) Blank() {
	blanked := k.fields.Spec
	blanked.Holder = ""
	k.setSpec(blanked)
}

// Garble implements Store. The server validates a Lease's spec, so there only the
// annotation can hold nonsense.
func (k *Kube) Garble(text string) {
	if k.kind == kuberecord.ConfigMap {
		k.fields.Spec = kuberecord.Spec{Garbage: text}
	} else {
		k.fields.Spec.Holder, k.fields.Mark = "", kuberecord.Mark{Garbage: text}
	}
	k.commit()
}

// Edit implements Store.
func (k *Kube) Edit() {
	if k.uid != 0 {
		k.commit()
	}
}

// Backup implements Store.
func (k *Kube) Backup() func() {
	saved := k.object
	return func() {
		// A server's history begins no earlier than its start.
		k.object, k.history = saved, history{}
		k.revisions.restores++
	}
}
