package carry

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

// Calls is all that one Run has going on in the stores. Its methods are for the goroutine of that Run.
type Calls struct {
	// Answers has the replies and the events of watches.
	Answers chan Answer

	clock    clockx.Monotonic
	counters *Counters
	proofs   *Proofs
	// values is never cancelled, since cancels does that for less memory.
	values  context.Context
	running sync.WaitGroup
	conns   map[uint64]*connection

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

// Answer is an event from a store.
type Answer struct {
	machine.Event
	Store int
	// Wrote is set in the reply to a write that succeeded.
	Wrote bool
}

type connection struct {
	driver.Conn
	users sync.WaitGroup
}

type electionKey struct{}

// IsElection reports whether ctx is that of an election's own request, which no gate may hold up.
func IsElection(ctx context.Context) bool { return ctx.Value(electionKey{}) != nil }

// AsElection marks requests that pass every gate.
func AsElection(ctx context.Context) context.Context {
	return context.WithValue(ctx, electionKey{}, true)
}

// NewCalls takes only the values of ctx.
func NewCalls(ctx context.Context, clock clockx.Monotonic, counters *Counters, proofs *Proofs) *Calls {
	return &Calls{
		Answers: make(chan Answer), clock: clock, counters: counters, proofs: proofs, values: AsElection(context.WithoutCancel(ctx)),
		conns: map[uint64]*connection{}, cancels: map[uint64]context.CancelFunc{},
	}
}

// Go runs an errand that Close waits for, and doesn't cancel.
func (c *Calls) Go(errand func(context.Context)) {
	c.running.Go(func() { errand(c.values) })
}

// Send starts a request to store.
func (c *Calls) Send(store driver.Store, request *machine.Request) {
	ctx, cancel := context.WithCancel(c.values)
	id, op, member, writes, began := request.ID, request.Op, request.Store, request.Write.Seq != 0, c.clock.Elapsed()
	c.mu.Lock()
	c.cancels[id] = cancel
	c.mu.Unlock()
	if op == machine.Probe {
		claimID := request.Basis.ClaimID()
		c.running.Go(func() {
			defer c.stop(id)
			c.deliver(ctx, Answer{Event: machine.Event{Kind: machine.Reply, Request: id, Proof: c.proofs.probe(member, claimID)}})
		})
		return
	}
	conn := c.conns[request.Conn]
	if conn == nil {
		conn = &connection{Conn: store.Dial(request.Fresh)}
		c.conns[request.Conn] = conn
	}
	conn.users.Add(1)
	end := func(reply machine.Event) {
		defer conn.users.Done()
		defer c.stop(id)
		reply.Kind, reply.Request = machine.Reply, id
		c.counters.requestEnded(op, outcomeOf(ctx, reply.Err), c.clock.Elapsed()-began)
		c.deliver(ctx, Answer{reply, member, reply.Err == nil && writes})
	}
	if op == machine.Watch {
		go subscribe(ctx, conn.Conn, func(seen driver.Observation) {
			c.deliver(ctx, Answer{Event: machine.Event{Kind: machine.WatchEvent, Request: id, Seen: &seen}})
		}, func(err error) { end(machine.Event{Err: err}) })
		return
	}
	own := *request // The machine reuses its output.
	go func() { end(call(ctx, conn.Conn, &own)) }()
}

func call(ctx context.Context, conn driver.Conn, request *machine.Request) (reply machine.Event) {
	switch request.Op {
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

var (
	errNoHistory  = fmt.Errorf("the store keeps no history: %w", errors.ErrUnsupported)
	errNoRequests = fmt.Errorf("the store keeps no requests: %w", errors.ErrUnsupported)
)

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
	case machine.Nominate:
		err = errNoRequests
		if requester, ok := conn.(driver.Requester); ok {
			seen, err = requester.Request(ctx, *request.Basis, request.Nomination)
		}
	default:
		seen, err = conn.Get(ctx)
	}
	return &seen, err
}

func (c *Calls) deliver(ctx context.Context, event Answer) {
	select {
	case c.Answers <- event:
	case <-ctx.Done():
	}
}

func (c *Calls) stop(request uint64) {
	c.mu.Lock()
	cancel := c.cancels[request]
	delete(c.cancels, request)
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

// Prune cancels requests and closes connections.
func (c *Calls) Prune(requests, conns []uint64) {
	for _, id := range requests {
		c.stop(id)
	}
	for _, id := range conns {
		c.hangUp(id)
	}
}

func (c *Calls) hangUp(id uint64) {
	conn := c.conns[id]
	delete(c.conns, id)
	c.running.Go(func() {
		conn.users.Wait()
		conn.Close()
	})
}

// Close ends every call and waits for them.
func (c *Calls) Close() {
	c.mu.Lock()
	for _, cancel := range c.cancels {
		cancel()
	}
	c.mu.Unlock()
	for id := range c.conns {
		c.hangUp(id)
	}
	c.running.Wait()
}
