package election

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/lockset"
	"github.com/leasehold/leasehold/internal/machine"
)

var (
	// ErrLost is wrapped, with the reason, by the cause of a lost term's context
	// and by the result of RunOnce.
	ErrLost = carry.ErrLost

	// ErrOverrun means that the work ignored the end of its term and is still
	// running, perhaps beside the next leader's. Exit the process.
	ErrOverrun = errors.New("election: the work is still running after its term")
)

// Elector is one candidate for one lock. Its methods are safe for concurrent use.
type Elector struct {
	cfg      Config
	clock    clockx.Monotonic
	stores   []driver.Store
	names    []string
	lockName string
	log      carry.Log

	// alarm keeps the time of every Run's machine, and previous is that of the last.
	alarm    *carry.Alarm
	previous *machine.Machine

	// busy is set during Run, and until work that overran has returned.
	busy bool
	turn sync.Mutex

	// unwanted is a term that StepDown has asked to end.
	unwanted   atomic.Pointer[Term]
	ineligible atomic.Bool

	board    carry.Board[posting, Status]
	counters carry.Counters
}

// New checks the configuration and returns a candidate. It does no I/O on the store.
func New(lock Lock, cfg Config) (*Elector, error) {
	cfg, err := cfg.Resolve()
	if err != nil {
		return nil, err
	}
	e := &Elector{cfg: cfg, clock: clockx.AsMonotonic(cfg.Clock), lockName: "none"}
	if _, always := lock.(alwaysLead); !always {
		if e.stores, err = lockset.Members(lock); err != nil {
			return nil, fmt.Errorf("election: %w", err)
		}
		e.names = lockset.Names(e.stores)
		e.lockName = strings.Join(e.names, "+")
	}
	e.log.Logger = cfg.Logger
	e.alarm, e.board.View = carry.NewAlarm(e.clock), (*posting).status
	e.rest(Idle, nil)
	return e, nil
}

// Run campaigns, and calls work in each term that it wins. work gets a context that
// ends at shutdown or with the term, and must return then.
//
//   - When ctx ends, Run cancels the work, keeps renewing until it has returned,
//     releases the lock and returns the work's error, or nil if that is just the
//     cancellation.
//   - When the work returns by itself, Run releases the lock and returns its result.
//   - When the term is lost, Run cancels the work with a cause that wraps ErrLost,
//     waits for it, and campaigns again.
//   - When the lock is handed over, Run cancels the work with a cause that wraps
//     ErrSteppedDown, keeps renewing until it has returned, releases and campaigns again.
//   - If the work outlasts its term, Run returns ErrOverrun: after a lapse, with a quarter of
//     the stop margin left to exit in; otherwise after that margin, and at least a second.
//   - A panic in the work crashes the process, and the lock is not released.
//
// No failure of the store ends Run. When it returns, it leaves no goroutine and no
// connection behind, and may be called again: the Elector remembers what it saw.
func (e *Elector) Run(ctx context.Context, work func(ctx context.Context, term *Term) error) error {
	return e.run(ctx, work, forEver)
}

// RunOnce is Run for work that can't start twice in one process, and whose effects can't
// be put behind a Gate. After a loss or a handover it returns an error that wraps ErrLost.
func (e *Elector) RunOnce(ctx context.Context, work func(ctx context.Context, term *Term) error) error {
	return e.run(ctx, work, once)
}

// mode says what ends a Run, besides its context and its work.
type mode uint8

const (
	forEver mode = iota
	once
	gated
	following
)

func (e *Elector) run(ctx context.Context, work func(context.Context, *Term) error, mode mode) error {
	if work == nil {
		return errors.New("election: the work is nil; pass the function that should run while leading")
	}
	r, err := e.begin(ctx, mode)
	if err != nil {
		return err
	}
	r.work = work
	return r.loop()
}

func (e *Elector) begin(ctx context.Context, mode mode) (*run, error) {
	e.turn.Lock()
	defer e.turn.Unlock()
	if !e.busy {
		e.busy = true
		return newRun(ctx, e, mode), nil
	}
	if status := e.Status(); status.State == Overrun {
		return nil, status.LastError
	}
	return nil, errors.New("election: this Elector is already running; make another with New for a second candidate")
}
