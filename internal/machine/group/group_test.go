package group

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/timing"
)

// These tests are about what a replica tells its runtime. Those of the simulator judge who works when.

// world has records that answer within a tick, and can't be watched.
type world struct {
	*testing.T
	now      time.Duration
	records  map[int]*driver.Observation
	revision uint64
	denied   map[int]bool
	replicas []*replica
}

type replica struct {
	*Machine
	inbox   []Event
	wake    time.Duration
	notices []Notice
	exit    machine.Exit
	// A stubborn replica's work never returns.
	crashed, stubborn bool
	// claims and conns are those that are open, and cancelled is work that has yet to return.
	claims    map[string]bool
	conns     map[uint64]bool
	cancelled map[int]bool
}

func newWorld(t *testing.T) *world {
	return &world{T: t, records: map[int]*driver.Observation{}, denied: map[int]bool{}}
}

func (w *world) join(identity string, count int) *replica {
	r := &replica{
		Machine: New(Config{Identity: identity, Timings: timing.Default, Count: count, Seed: uint64(len(w.replicas))}),
		claims:  map[string]bool{}, conns: map[uint64]bool{}, cancelled: map[int]bool{},
	}
	w.replicas = append(w.replicas, r)
	w.run(5 * time.Second)
	return r
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; w.now += 10 * time.Millisecond {
		for _, r := range w.replicas {
			events := r.inbox
			if r.inbox = nil; r.wake <= w.now {
				events = append(events, Event{})
			}
			for _, event := range events {
				if !r.crashed && r.exit == machine.Running {
					w.step(r, event)
				}
			}
		}
	}
}

func (w *world) step(r *replica, event Event) {
	if event.Kind == machine.WorkReturned {
		delete(r.cancelled, event.Shard)
	}
	out := r.Step(machine.Now{Mono: w.now, Wall: time.Unix(1e9, int64(w.now))}, event)
	r.wake, r.exit, r.notices = out.Wake, out.Exit, append(r.notices, out.Notices...)
	for _, n := range out.Notices {
		switch {
		case n.Kind == ClaimOpened:
			r.claims[n.ClaimID] = true
		case n.Kind == ClaimClosed:
			delete(r.claims, n.ClaimID)
		case (n.Kind == ShardDraining || n.Kind == ShardEnded && n.Cause != safety.Finished) && !r.cancelled[n.Shard] && !r.stubborn:
			r.cancelled[n.Shard] = true
			r.tell(machine.WorkReturned, n.Shard)
		}
	}
	for _, request := range out.Requests {
		if request.Op != machine.Probe {
			r.conns[request.Conn] = true
		}
		reply := w.serve(&request)
		reply.Kind, reply.Request = machine.Reply, request.ID
		r.inbox = append(r.inbox, Event{Event: reply})
	}
	for _, conn := range out.HangUp {
		require.True(w, r.conns[conn], "hung up on a connection that isn't open")
		delete(r.conns, conn)
	}
}

func (r *replica) tell(kind machine.EventKind, shard int) {
	r.inbox = append(r.inbox, Event{machine.Event{Kind: kind}, shard})
}

func (w *world) serve(r *machine.Request) machine.Event {
	if w.records[r.Store] == nil {
		w.put(r.Store, driver.Record{State: driver.Absent})
	}
	var fields kuberecord.Fields
	switch seen := w.records[r.Store]; {
	case r.Op == machine.Probe || r.Op == machine.LookBack:
		return machine.Event{}
	case w.denied[r.Store]:
		return machine.Event{Err: &driver.DeniedError{Verb: "get", Resource: "leases"}}
	case r.Op == machine.Watch:
		return machine.Event{Err: errors.ErrUnsupported}
	case r.Op == machine.Get:
		return machine.Event{Seen: seen}
	case r.Basis.Revision != seen.Revision:
		return machine.Event{Err: driver.ErrConflict}
	case r.Op == machine.Release:
		fields = fields.Release(&r.Write)
	default:
		fields = fields.Renew(&r.Write)
	}
	w.put(r.Store, fields.Record())
	return machine.Event{Seen: w.records[r.Store]}
}

func (w *world) put(store int, record driver.Record) {
	w.revision++
	w.records[store] = &driver.Observation{Record: record, Revision: w.revision}
}

func (w *world) editTable(edit func(*driver.Record)) {
	record := w.records[TableStore].Record
	edit(&record)
	w.put(TableStore, record)
}

func (r *replica) told(kind NoticeKind) (notices []Notice) {
	for _, n := range r.notices {
		if n.Kind == kind {
			notices = append(notices, n)
		}
	}
	return notices
}

func TestEachRebalanceIsToldOnce(t *testing.T) {
	w := newWorld(t)
	a, b := w.join("a", 10), w.join("b", 10)
	assert.Equal(t, "b", a.Table().Owner(9).Identity)
	assert.Equal(t, 2, b.Seat())
	b.crashed = true
	w.run(20 * time.Second)
	assert.Equal(t, []Notice{
		{Kind: Rebalanced, Owned: 10, Gained: 10, Replicas: 1},
		{Kind: Rebalanced, Owned: 5, Given: 5, Replicas: 2},
		{Kind: Rebalanced, Owned: 10, Gained: 5, Replicas: 1},
	}, a.told(Rebalanced))
	require.Len(t, a.told(Evicted), 1)
	assert.Equal(t, "b", a.told(Evicted)[0].Identity)
	assert.Equal(t, driver.Released, w.records[2].State)
	assert.Len(t, a.claims, 1)
	assert.Len(t, a.conns, 2, "the table's and its seat's")
}

func TestAReplicaLeavesNothingBehind(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 10)
	a.tell(machine.Shutdown, 0)
	w.run(time.Second)
	assert.Equal(t, machine.ExitShutdown, a.exit)
	assert.Empty(t, a.Table().Seats)
	assert.Empty(t, a.claims)
	assert.Equal(t, driver.Released, w.records[1].State)
}

func TestShutdownKeepsTheSeatUntilTheWorkHasReturned(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 2)
	a.stubborn = true
	a.tell(machine.Shutdown, 0)
	a.tell(machine.WorkReturned, 0)
	b := w.join("b", 2)
	w.run(time.Minute)
	assert.Equal(t, [][]int{{1}, {0}}, [][]int{a.Working(), b.Working()})
	assert.Equal(t, machine.Running, a.exit)
}

func TestAnotherCountStandsByEvenForACrashedGroup(t *testing.T) {
	w := newWorld(t)
	a, b := w.join("a", 10), w.join("b", 12)
	assert.Equal(t, []Notice{{Kind: Waiting, Wait: Wait{Reason: OtherCount, Count: 10}}}, b.told(Waiting))
	a.crashed = true
	w.run(20 * time.Second)
	assert.Len(t, b.Working(), 12)
}

func TestAPlainHolderIsNamed(t *testing.T) {
	w := newWorld(t)
	w.put(TableStore, driver.Record{State: driver.Held, Holder: "old", Duration: time.Minute})
	a := w.join("a", 3)
	w.run(50 * time.Second)
	assert.Equal(t, Wait{Reason: PlainHolder, Holder: "old"}, a.Wait())
	w.run(10 * time.Second)
	assert.Len(t, a.Working(), 3)
	assert.Equal(t, timing.Longest, w.records[TableStore].Duration)
}

func TestASpoiltTableStopsEveryShardForALease(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*driver.Record)
		cause safety.Cause
	}{
		"edited":       {func(r *driver.Record) { r.Data += "x" }, safety.Overwritten},
		"absurd token": {func(r *driver.Record) { r.Token = math.MaxUint64 }, safety.Overwritten},
		"restored":     {func(r *driver.Record) { r.Token-- }, safety.Rewound},
		"deleted":      {func(r *driver.Record) { *r = driver.Record{State: driver.Absent} }, safety.Deleted},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.join("a", 3)
			w.editTable(c.edit)
			w.run(15 * time.Second)
			assert.Empty(t, a.Working())
			require.Len(t, a.told(Tampered), 1)
			assert.Equal(t, c.cause, a.told(Tampered)[0].Cause)
			assert.Equal(t, []Notice{{Kind: Lost, Ended: 3, Cause: c.cause}}, a.told(Lost))
			w.run(5 * time.Second)
			assert.Len(t, a.Working(), 3)
		})
	}
}

func TestATableOfALaterReleaseIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 3)
	w.editTable(func(r *driver.Record) { r.Data = sealed("shards/2") })
	w.run(time.Minute)
	assert.Equal(t, Wait{Reason: NewerTable}, a.Wait())
	assert.Empty(t, a.Working())
	assert.Equal(t, sealed("shards/2"), w.records[TableStore].Data)
}

func TestADeniedSeatIsReported(t *testing.T) {
	w := newWorld(t)
	w.denied[2] = true
	a, b := w.join("a", 4), w.join("b", 4)
	assert.Equal(t, Wait{Reason: NoSeat}, b.Wait())
	assert.ErrorContains(t, b.Err(), "not allowed")
	assert.Equal(t, 2, b.told(Election)[0].Store)
	assert.Len(t, a.Working(), 4)
}

func TestAReplicaWithoutTheTableGivesUpItsSeat(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 4)
	w.denied[TableStore] = true
	w.run(25 * time.Second)
	require.Len(t, a.told(Lost), 1)
	assert.ErrorContains(t, a.told(Lost)[0].Err, "not allowed")
	assert.Equal(t, driver.Released, w.records[1].State)
}

func TestAFullTableKeepsANewcomerOut(t *testing.T) {
	w := newWorld(t)
	long := strings.Repeat("x", driver.MaxData/2)
	a, b := w.join(long+"a", 4), w.join(long+"b", 4)
	assert.Equal(t, Wait{Reason: Full}, b.Wait())
	assert.Len(t, a.Working(), 4)
}

func TestWorkThatKeepsFailingPausesLongerAndGetsNewTokens(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 1)
	for range 8 {
		a.tell(machine.WorkReturned, 0)
		for began := len(a.told(ShardBegan)); len(a.told(ShardBegan)) == began; {
			require.Less(t, w.now, time.Hour)
			w.run(100 * time.Millisecond)
		}
	}
	began := a.told(ShardBegan)
	for i, n := range a.told(ShardEnded) {
		assert.InDelta(t, 2<<min(i, 5)-1, n.RetryIn.Seconds(), 1)
		assert.Greater(t, began[i+1].Token, began[i].Token)
	}
}

func TestWorkThatOutlivesItsTermEndsTheRunWithoutARelease(t *testing.T) {
	w := newWorld(t)
	a := w.join("a", 2)
	a.stubborn = true
	a.tell(machine.Expired, 0)
	a.tell(machine.WorkReturned, 0)
	w.run(3 * time.Second)
	assert.Equal(t, machine.ExitOverrun, a.exit)
	assert.Equal(t, []int{1}, a.Working())
	assert.Equal(t, driver.Held, w.records[1].State)
}
