package election

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

// calls is all that one Run has going on in the stores.
type calls struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	conns   map[uint64]*connection

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

// answer is an event from a store.
type answer struct {
	machine.Event
	member int
	// write is set in the reply to a write that succeeded.
	write bool
}

type connection struct {
	driver.Conn
	users sync.WaitGroup
}

func (c *calls) init(ctx context.Context) {
	c.ctx, c.cancel = context.WithCancel(ungated(context.WithoutCancel(ctx)))
	c.conns, c.cancels = map[uint64]*connection{}, map[uint64]context.CancelFunc{}
}

func (r *run) send(request *machine.Request) {
	if request.Op == machine.Probe {
		id, member, claimID := request.ID, request.Store, request.Basis.ClaimID()
		r.calls.running.Go(func() {
			r.deliver(r.calls.ctx, answer{Event: machine.Event{Kind: machine.Reply, Request: id, Proof: r.proofs.probe(member, claimID)}})
		})
		return
	}
	c := &r.calls
	conn := c.conns[request.Conn]
	if conn == nil {
		conn = &connection{Conn: r.stores[request.Store].Dial(request.Fresh)}
		c.conns[request.Conn] = conn
	}
	ctx, cancel := context.WithCancel(c.ctx)
	own := *request // The machine reuses its output.
	c.mu.Lock()
	c.cancels[own.ID] = cancel
	c.mu.Unlock()
	conn.users.Go(func() {
		defer c.stop(own.ID)
		began := r.clock.Elapsed()
		reply := r.call(ctx, conn.Conn, &own)
		reply.Kind, reply.Request = machine.Reply, own.ID
		r.counters.requestEnded(own.Op, outcomeOf(ctx, reply.Err), r.clock.Elapsed()-began)
		r.deliver(ctx, answer{reply, own.Store, reply.Err == nil && own.Write.Seq != 0})
	})
}

func (r *run) call(ctx context.Context, conn driver.Conn, request *machine.Request) (reply machine.Event) {
	switch request.Op {
	case machine.Watch:
		reply.Err = r.watch(ctx, conn, request.ID)
	case machine.LookBack:
		reply.Err = errNoHistory
		if historian, ok := conn.(driver.Historian); ok {
			reply.Past, reply.Err = historian.LookBack(ctx, *request.Basis)
		}
	default:
		reply.Seen, reply.Err = roundTrip(ctx, conn, request)
	}
	return reply
}

var errNoHistory = fmt.Errorf("the store keeps no history: %w", errors.ErrUnsupported)

func (r *run) watch(ctx context.Context, conn driver.Conn, id uint64) error {
	watcher, ok := conn.(driver.Watcher)
	if !ok {
		return errors.ErrUnsupported
	}
	return watcher.Watch(ctx, func(seen driver.Observation) {
		r.deliver(ctx, answer{Event: machine.Event{Kind: machine.WatchEvent, Request: id, Seen: &seen}})
	})
}

func roundTrip(ctx context.Context, conn driver.Conn, request *machine.Request) (*driver.Observation, error) {
	var seen driver.Observation
	var err error
	switch request.Op {
	case machine.Acquire:
		seen, err = conn.Acquire(ctx, *request.Basis, request.Write)
	case machine.Renew:
		seen, err = conn.Renew(ctx, *request.Basis, request.Write)
	case machine.Release:
		seen, err = conn.Release(ctx, *request.Basis, request.Write)
	default:
		seen, err = conn.Get(ctx)
	}
	return &seen, err
}

func (r *run) deliver(ctx context.Context, event answer) {
	select {
	case r.events <- event:
	case <-ctx.Done():
	}
}

func (c *calls) stop(request uint64) {
	c.mu.Lock()
	cancel := c.cancels[request]
	delete(c.cancels, request)
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

func (c *calls) prune(requests, conns []uint64) {
	for _, id := range requests {
		c.stop(id)
	}
	for _, id := range conns {
		c.hangUp(id)
	}
}

func (c *calls) hangUp(id uint64) {
	conn := c.conns[id]
	delete(c.conns, id)
	c.running.Go(func() {
		conn.users.Wait()
		conn.Close()
	})
}

func (c *calls) close() {
	c.cancel()
	for id := range c.conns {
		c.hangUp(id)
	}
	c.running.Wait()
}
