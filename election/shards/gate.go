package shards

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
)

// slot is what other goroutines can reach of one shard.
type slot struct {
	// job is nil unless the shard's work runs.
	job atomic.Pointer[job]

	makeGate sync.Once
	gate     atomic.Pointer[election.Gate]
}

// Gate returns the gate of shard, which is open in each of this replica's terms for it, until the
// shard's work has returned. Its steps are drained before the shard moves. The group opens it, so
// don't pass it to an Elector.
//
// A gate is made by the first call, at any time, and costs nothing until then. Gate panics if
// there is no such shard.
func (g *Group) Gate(shard int) *election.Gate {
	if shard < 0 || shard >= g.Count() {
		panic(fmt.Sprintf("shards: there is no shard %d; those of %s are 0 to %d", shard, g.name, g.Count()-1))
	}
	s := &g.slots[shard]
	s.makeGate.Do(func() {
		// A job stores itself and then looks for the gate, so at least one finds the other.
		gate := election.NewGate()
		s.gate.Store(gate)
		if j := s.job.Load(); j != nil {
			j.opening.open(gate, j.term)
		}
	})
	return s.gate.Load()
}

// opening keeps a gate open for one job.
type opening struct {
	once sync.Once
	// shut returns when the steps have. It is nil if the gate wasn't opened.
	shut func()
}

// open returns once steps can pass, or the term is over.
func (o *opening) open(gate *election.Gate, term *carry.Term) {
	o.once.Do(func() {
		ctx, cancel := context.WithCancel(term.Context())
		drained := make(chan struct{})
		o.shut = func() {
			cancel()
			<-drained
		}
		go func() {
			defer close(drained)
			defer cancel()
			_ = gate.Open(ctx, (*election.Term)(term)) // It tells only why ctx ended.
		}()
		_ = gate.Do(ctx, func(context.Context, *election.Term) error { return nil })
	})
}

// close also keeps the gate from opening later.
func (o *opening) close() {
	if o.once.Do(func() {}); o.shut != nil {
		o.shut()
	}
}
