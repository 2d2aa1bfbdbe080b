// Package shards spreads many leaderships evenly over the replicas of a service.
//
// Each shard has the promise of a lock: one valid term at a time, rising tokens, and a
// drain before it moves. The store's load follows the number of replicas, not of shards.
package shards

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/lockset"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/timing"
)

// Group is one replica's part in a group of shards. Its methods are safe for concurrent use.
type Group struct {
	cfg     election.Config
	timings timing.Timings
	clock   clockx.Monotonic
	name    string
	family  driver.Family
	log     carry.Log

	// These outlast a Run, and belong to the one that is on. stores is by Request.Store.
	stores   map[int]driver.Store
	alarm    *carry.Alarm
	previous *group.Machine

	// busy is set during Run, and until work that overran has returned.
	busy bool
	turn sync.Mutex

	slots []slot
	// deadline is the end of all current terms, in the alarm's time.
	deadline atomic.Int64
	// asOf and currentUntil are about the table that was posted, in the same time.
	asOf, currentUntil atomic.Int64

	board                carry.Board[posting, Status]
	counters             carry.Counters
	failures, rebalances atomic.Uint64
}

// New checks the configuration and returns a replica of the group that lock names, whose
// shards are numbered from 0 to count-1. count may be up to 20,000. It does no I/O on the store.
//
// Beside the lock's own record, each replica keeps one named after it, such as
// billing.seat-1. A replica whose count isn't the group's stands by until all those with
// the old count have left.
func New(lock election.Lock, count int, cfg election.Config) (*Group, error) {
	if err := group.CheckCount(count); err != nil {
		return nil, fmt.Errorf("shards: %w", err)
	}
	if cfg.Priority != 0 {
		return nil, fmt.Errorf("shards: Priority (%d) has no meaning in a group, where all replicas get equal shares; leave it unset", cfg.Priority)
	}
	cfg, err := cfg.Resolve()
	if err != nil {
		return nil, err
	}
	store, family, err := familyOf(lock)
	if err != nil {
		return nil, fmt.Errorf("shards: %w", err)
	}
	g := &Group{
		cfg: cfg, clock: clockx.AsMonotonic(cfg.Clock), name: store.Name(), family: family,
		stores: map[int]driver.Store{group.TableStore: store}, slots: make([]slot, count),
		timings: timing.Timings{
			LeaseDuration: cfg.LeaseDuration, RenewDeadline: cfg.RenewDeadline, RetryPeriod: cfg.RetryPeriod, MaxLeaseDuration: cfg.MaxLeaseDuration,
		},
	}
	g.log.Logger, g.alarm, g.board.View = cfg.Logger, carry.NewAlarm(g.clock), g.describe
	g.board.Post(&posting{state: election.Idle})
	return g, nil
}

func familyOf(lock election.Lock) (driver.Store, driver.Family, error) {
	if lock == election.AlwaysLead() {
		return nil, nil, errors.New("AlwaysLead has no store for the table of shards; to give one process all of them, use memory.New")
	}
	stores, err := lockset.Members(lock)
	if err != nil {
		return nil, nil, err
	}
	if len(stores) > 1 {
		return nil, nil, fmt.Errorf("a group lives in a single store, but the lock joins %d (%s); finish the move between them first",
			len(stores), strings.Join(lockset.Names(stores), ", "))
	}
	store := stores[0]
	family, ok := store.(driver.Family)
	if !ok {
		return nil, nil, fmt.Errorf("%s can't keep a group, as its backend doesn't implement driver.Family", store.Name())
	}
	if _, err := family.Sibling(group.SeatSuffix(group.MaxSeats)); err != nil {
		return nil, nil, fmt.Errorf("the name of %s leaves no room for those of its seats: %w", store.Name(), err)
	}
	return store, family, nil
}

// Run joins the group, and calls work in a goroutine of its own for each term of each shard
// that comes to this replica. work gets a context that ends when the shard is to move, at
// shutdown or with the term, and must return then.
//
//   - A shard moves only after its work has returned. A slow drain holds up no other shard.
//   - When ctx ends, Run hands each shard over as its work returns, and leaves the group. It
//     returns the first error of that work, or nil if there were only cancellations.
//   - When work returns unasked, that is logged, and it is called again in a new term after a pause.
//   - When terms are lost, their contexts have a cause that wraps election.ErrLost, and Run goes on.
//   - If work outlasts its term, Run ends all terms and returns election.ErrOverrun. Exit the process.
//   - A panic in the work crashes the process, and no shard is handed over.
//
// No failure of the store ends Run. When it returns, it leaves no goroutine and no
// connection behind, and may be called again.
func (g *Group) Run(ctx context.Context, work func(ctx context.Context, shard int, term *election.Term) error) error {
	if work == nil {
		return errors.New("shards: the work is nil; pass the function that should run for each shard, or call RunGates")
	}
	if err := g.begin(); err != nil {
		return err
	}
	return newRun(ctx, g, work).loop()
}

// RunGates is Run for a replica whose work is all in steps behind the shards' gates.
func (g *Group) RunGates(ctx context.Context) error {
	return g.Run(ctx, func(ctx context.Context, _ int, _ *election.Term) error {
		<-ctx.Done()
		return nil
	})
}

func (g *Group) begin() error {
	g.turn.Lock()
	defer g.turn.Unlock()
	if !g.busy {
		g.busy = true
		return nil
	}
	if p := g.board.Latest(); p.state == election.Overrun {
		return p.err
	}
	return errors.New("shards: this Group is already running; make another with New for a second replica")
}

func (g *Group) retire() {
	// Whoever sees Idle may call Run again, and waits here for its turn.
	g.turn.Lock()
	defer g.turn.Unlock()
	g.board.Post(&posting{state: election.Idle})
	g.busy = false
}

func (g *Group) store(number int) driver.Store {
	if g.stores[number] == nil {
		seat, err := g.family.Sibling(group.SeatSuffix(number))
		if err != nil {
			panic(fmt.Errorf("shards: %s breaks the contract of driver.Family: %w", g.name, err))
		}
		g.stores[number] = seat
	}
	return g.stores[number]
}
