package safety

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// The search keeps the clock still and makes everything else older, so that time needs
// no bound: whatever is older than longest looks the same.
const (
	now     = 100 * time.Nanosecond
	longest = 6 * time.Nanosecond
)

// world is one state of the search. Copies share all that they point to.
type world struct {
	stores    [2]*store
	processes [3]*process
	// flights are the writes that were sent and have yet to be applied, if ever.
	flights   []*flight
	left      budget
	lastToken uint64
	violation string
}

type store struct {
	driver.Observation
	// past is all earlier states, and founding what that was at the last create.
	past, founding driver.Past
	founder        uint64
	// history has every state so far, and silent the renewals that succeeded without a write.
	history []*driver.Observation
	silent  []*flight
	hash    uint64
}

func (s store) commit() *store {
	s.Revision++
	seen := s.Observation
	s.history, s.hash = append(slices.Clip(s.history), &seen), 0
	return &s
}

type operation uint8

const (
	acquire operation = iota
	renew
	release
)

type flight struct {
	Write
	op          operation
	from, store int
	life        int
	hash        uint64
}

// process is a Candidate, and what the checker knows of its work.
type process struct {
	*Candidate
	life int
	// deadline is the last that its term was given. The work may take until busyUntil.
	deadline, busyUntil time.Duration
	// provable is the holder of its last term, and dead that of its last life's.
	provable, dead string
	// wrote is set once the open claim has sent a write.
	wrote bool
	// succeeded is set if another has begun a term since its last.
	succeeded bool
	hash      uint64
}

func newProcess(index, life int, t timing.Timings, stores int) *process {
	// All have one identity, and wall clocks that stand at zero.
	return &process{Candidate: New("x", uint64(index+life*3+1)<<8, t, stores, nil), life: life}
}

func (p *process) clone() *process {
	c, candidate := *p, *p.Candidate
	c.Candidate, c.hash = &candidate, 0
	c.views = slices.Clone(p.views)
	for i := range c.views {
		c.views[i].candidate, c.views[i].hold.unconfirmed = c.Candidate, slices.Clone(p.views[i].hold.unconfirmed)
	}
	return &c
}

// spent reports whether the budget leaves p no way to write or to begin a term.
func (w *world) spent(p *process) bool {
	if w.left.writes == 0 {
		return !p.wrote
	}
	return w.left.claims == 0 && p.claims == 0 && w.left.crashes == 0
}

func (p *process) age() {
	past := func(times ...*time.Duration) {
		for _, t := range times {
			*t = max(*t-1, now-longest)
		}
	}
	future := func(times ...*time.Duration) {
		for _, t := range times {
			*t = max(*t-1, now)
		}
	}
	past(&p.deadline)
	future(&p.busyUntil)
	for i := range p.views {
		v := &p.views[i]
		past(&v.unchangedSince, &v.hold.confirmed, &v.hold.deadline, &v.hold.promised, &v.founding.claimedAt)
		future(&v.distrustUntil, &v.founding.unvouchedUntil)
		for j := range v.hold.unconfirmed {
			past(&v.hold.unconfirmed[j].At)
		}
	}
}

// apply is the store's side of a write. On etcd a renewal depends on the holder alone,
// and writes nothing while the alive key is there.
func (s store) apply(f *flight, etcd bool) (*store, bool) {
	exact := f.Basis.Origin == s.Origin && (s.State == driver.Absent || f.Basis.Revision == s.Revision)
	switch {
	case f.op == acquire && !exact,
		f.op != acquire && (s.Holder != f.Holder || !exact && !f.Overlap && !etcd):
		return nil, false
	case f.op == renew && s.Alive:
		s.silent, s.hash = append(slices.Clip(s.silent), f), 0
		return &s, true
	}
	next := driver.Record{State: driver.Held, Holder: f.Holder, Native: true, Seq: f.Seq, Token: f.Token, Duration: f.Duration, MaxDuration: f.MaxDuration}
	if f.op == release {
		next = driver.Record{State: driver.Released, Token: f.Token, Duration: f.Duration, MaxDuration: f.MaxDuration}
	}
	if s.State == driver.Absent {
		s.Origin, s.founding, s.founder = strconv.FormatUint(s.Revision, 10), s.past, s.Revision+1
	}
	s.Record, s.Alive = next, etcd && f.op == renew
	return s.commit(), true
}

func (s store) deleted() *store {
	s.past.Note(&s.Record)
	s.Observation = driver.Observation{Record: driver.Record{State: driver.Absent}, Revision: s.Revision}
	return s.commit()
}

// encoder spells out all that can make a difference to what follows a state.
type encoder []byte

func (e *encoder) numbers(values ...uint64) {
	for _, v := range values {
		*e = binary.AppendUvarint(*e, v)
	}
}

func (e *encoder) flags(values ...bool) {
	var bits uint64
	for _, v := range values {
		if bits <<= 1; v {
			bits++
		}
	}
	e.numbers(bits)
}

func (e *encoder) text(s string) { *e = append(append(*e, s...), 0) }

func (e *encoder) observation(o *driver.Observation) {
	if e.flags(o != nil, o != nil && o.Alive); o != nil {
		e.numbers(uint64(o.State), o.Seq, o.Token, uint64(o.Duration), uint64(o.MaxDuration), o.Revision)
		e.text(o.Holder)
		e.text(o.Origin)
	}
}

func within(t, from time.Duration) uint64 { return uint64(max(t, from)) }

func (e *encoder) process(p *process) {
	e.flags(p.open, p.leading, p.working, p.wrote, p.unbroken, p.unbroken && p.succeeded)
	e.numbers(uint64(p.life), p.claims, p.lastToken, p.lastSeq, within(p.busyUntil, now))
	if p.leading {
		e.numbers(within(p.deadline, now))
	}
	e.text(p.provable)
	e.text(p.dead)
	for i := range p.views {
		v := &p.views[i]
		e.observation(v.seen)
		e.flags(v.own, v.dead, v.hold.held, v.distrustUntil > now, v.founding.unvouchedUntil > now)
		e.numbers(v.maxToken, uint64(v.longest), v.founding.createSeq, uint64(len(v.hold.unconfirmed)))
		if v.seen != nil && v.seen.State == driver.Held && !v.own {
			e.numbers(within(v.unchangedSince, now-v.FullWait()))
		}
		if v.distrustUntil > now {
			e.numbers(uint64(v.distrustUntil), uint64(v.distrustFor))
		}
		if f := &v.founding; f.unvouchedUntil > now {
			e.numbers(uint64(f.unvouchedUntil), uint64(f.claimedAt), f.claimed.Revision)
		}
		if p.open {
			e.numbers(within(v.Deadline(), now))
			if p.timings.MaxLeaseDuration != 0 {
				e.numbers(within(v.hold.promised, now), uint64(v.hold.lastAsked))
			}
		}
		for _, w := range v.hold.unconfirmed {
			e.numbers(w.Seq, within(w.At, now-w.asked), uint64(w.asked))
		}
	}
}

func (e *encoder) flight(f *flight) {
	e.flags(f.Overlap)
	e.numbers(uint64(f.op), uint64(f.store), f.Seq, f.Token, uint64(f.Duration))
	if e.text(f.Holder); !f.Overlap {
		e.observation(f.Basis)
	}
}

func (e *encoder) store(s *store) {
	for _, seen := range s.history {
		e.observation(seen)
	}
	for _, f := range s.silent {
		e.flight(f)
	}
}

var seed = maphash.MakeSeed()

func (w *world) hash(e *encoder) uint64 {
	var hashes [len(w.processes) + len(w.stores)]uint64
	cached := func(hash *uint64, encode func()) uint64 {
		if *hash == 0 {
			*e = (*e)[:0]
			encode()
			*hash = maphash.Bytes(seed, *e)
		}
		return *hash
	}
	for i, p := range w.processes {
		if p != nil && w.spent(p) {
			hashes[i] = within(p.busyUntil, now)
		} else if p != nil {
			hashes[i] = cached(&p.hash, func() { e.process(p) })
		}
	}
	for i, s := range w.stores {
		if s != nil {
			hashes[len(w.processes)+i] = cached(&s.hash, func() { e.store(s) })
		}
	}
	// The order of the flights doesn't matter.
	var flights uint64
	for _, f := range w.flights {
		flights += cached(&f.hash, func() { e.flight(f) })
	}
	*e = (*e)[:0]
	e.numbers(hashes[:]...)
	e.numbers(flights, w.lastToken)
	e.numbers(uint64(w.left.writes), uint64(w.left.claims), uint64(w.left.deletions), uint64(w.left.crashes))
	return maphash.Bytes(seed, *e)
}

func TestTheSearchKnowsEveryField(t *testing.T) {
	var fields []int
	for _, typ := range []reflect.Type{
		reflect.TypeFor[Candidate](), reflect.TypeFor[View](), reflect.TypeFor[hold](), reflect.TypeFor[founding](), reflect.TypeFor[Sent](), reflect.TypeFor[Query](),
	} {
		fields = append(fields, typ.NumField())
	}
	require.Equal(t, "[11 14 7 4 5 3]", fmt.Sprint(fields), "teach clone, age and the encoder the new field, or the search would take different states for one")
}
