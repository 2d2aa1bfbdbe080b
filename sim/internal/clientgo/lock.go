package clientgo

import (
	"errors"
	"time"
)

// unknownHolder stands for two members that disagree.
const unknownHolder = "leaderelection.k8s.io/unknown"

var errNotSent = errors.New("not sent")

// lock is a resource lock of one member or two.
type lock struct {
	cfg  *Config
	host Host
	// cached are the objects that updates are based on. One without a Version is
	// missing, or was wiped by a failed call.
	cached [2]Object
	// judged is the second member's holder at the last full read.
	judged string
}

// fingerprint is what the elector compares to tell whether anything changed.
type fingerprint [2]struct {
	holder               string
	seconds, transitions int
	acquired, renewed    int64
}

// set cuts the times to whole seconds, unless the stored text is compared.
func (f *fingerprint) set(member int, r Record, asStored bool) {
	part := &f[member]
	part.holder, part.seconds, part.transitions = r.Holder, r.Seconds, r.Transitions
	part.acquired, part.renewed = r.Acquired.Truncate(time.Second).UnixMicro(), r.Renewed.Truncate(time.Second).UnixMicro()
	if asStored {
		part.acquired, part.renewed = r.Acquired.UnixMicro(), r.Renewed.UnixMicro()
	}
}

func (l *lock) get(limit Limit) (Record, fingerprint, error) {
	var looks fingerprint
	first, err := l.getMember(0, limit)
	looks.set(0, first, l.cfg.ConfigMap)
	if err != nil || l.cfg.Members == 1 {
		return first, looks, err
	}
	second, err := l.getMember(1, limit)
	l.judged = second.Holder
	if errors.Is(err, ErrNotFound) && first.Holder != l.cfg.Identity {
		return first, looks, nil
	}
	if first.Holder != second.Holder {
		first.Holder = unknownHolder
		looks.set(0, first, false)
	}
	looks.set(1, second, false)
	return first, looks, err
}

func (l *lock) create(record Record, limit Limit) error {
	err := l.createMember(0, record, limit)
	if l.cfg.Members == 1 || err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	return l.createMember(1, record, limit)
}

// update reads the second member only for its version, and writes over whoever
// holds it.
func (l *lock) update(record Record, limit Limit) error {
	err := l.updateMember(0, record, limit)
	if err != nil || l.cfg.Members == 1 {
		return err
	}
	if _, err := l.getMember(1, limit); errors.Is(err, ErrNotFound) {
		return l.createMember(1, record, limit)
	}
	return l.updateMember(1, record, limit)
}

func (l *lock) getMember(member int, limit Limit) (Record, error) {
	object, err := l.call(Request{Verb: Get, Member: member}, limit)
	if err == nil || l.cfg.Version < keepsCacheSince {
		l.cached[member] = object
	}
	if object.Unreadable {
		return Record{}, errors.New("the record can't be parsed")
	}
	return object.Record, err
}

func (l *lock) createMember(member int, record Record, limit Limit) (err error) {
	l.cached[member], err = l.call(Request{Verb: Create, Member: member, Object: Object{Record: record}}, limit)
	return err
}

func (l *lock) updateMember(member int, record Record, limit Limit) error {
	base := l.cached[member]
	if base.Version == 0 {
		return errNotSent
	}
	object, err := l.call(Request{
		Verb: Update, Member: member, Object: Object{Record: record, Version: base.Version, UID: base.UID},
		Unchecked: member == 1 && base.Holder != l.judged && base.Holder != l.cfg.Identity,
	}, limit)
	if err == nil {
		l.cached[member] = object
	}
	return err
}

func (l *lock) call(request Request, limit Limit) (Object, error) {
	if limit.Reached(l.host) {
		return Object{}, errNotSent
	}
	return l.host.Call(request, limit)
}
