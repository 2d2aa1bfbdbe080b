package election

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/leasehold/leasehold/internal/carry"
)

// ErrStandby is the failure of a write through a gate on a candidate that doesn't lead.
var ErrStandby = errors.New("election: this replica is on standby, so its gate is shut")

// Gate lets work run on while its effects wait for a term. It is for work that can't be
// stopped and started, such as informers. Each effect is a step: a call of Do, or a write
// through Transport. Steps are the term's work: they are cancelled with it, drained before
// a release, and overrun like any work.
//
// A gate serves one Elector at a time. Its methods are safe for concurrent use.
type Gate struct {
	state atomic.Pointer[gateState]
	// mu orders the changes of state.
	mu sync.Mutex
}

type gateState struct {
	// last is the latest opening, which may be over, or nil.
	last *opening
	// ended is why no term will come, once RunGated is over.
	ended error
	// replaced is closed with the next state.
	replaced chan struct{}
}

// opening is the gate during one term.
type opening struct {
	gate *Gate
	term *Term
	// ctx ends when the steps have to. bare has no values but this opening.
	ctx, bare context.Context
	// steps counts those that run, and one more until ctx has ended. Once it is
	// zero it stays so, and drained is closed.
	steps   atomic.Int64
	drained chan struct{}
}

// NewGate returns a gate that is shut.
func NewGate() *Gate {
	g := new(Gate)
	g.state.Store(&gateState{replaced: make(chan struct{})})
	return g
}

func (g *Gate) change(edit func(*gateState) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.state.Load()
	next := gateState{last: old.last, ended: old.ended, replaced: make(chan struct{})}
	err := edit(&next)
	if err == nil {
		g.state.Store(&next)
		close(old.replaced)
	}
	return err
}

// Open keeps the gate open for term until ctx ends, and then cancels the steps and waits
// for them. Pass it to Run as the work, for level-triggered work that runs on every replica.
func (g *Gate) Open(ctx context.Context, term *Term) error {
	return g.open(ctx, term, func() { <-ctx.Done() })
}

// open calls meanwhile, which returns once ctx has ended.
func (g *Gate) open(ctx context.Context, term *Term, meanwhile func()) error {
	o := &opening{gate: g, term: term, ctx: ctx, drained: make(chan struct{})}
	bare, cancel := context.WithCancelCause(context.WithValue(context.Background(), g, o))
	defer cancel(nil)
	o.bare = bare
	o.steps.Store(1)
	if err := g.change(func(s *gateState) error {
		if s.last != nil && s.last.steps.Load() > 0 {
			return errors.New("election: the gate is already open for another term; give each Elector a gate of its own")
		}
		term.core().Opening().Store(o)
		s.last, s.ended = o, nil
		return nil
	}); err != nil {
		return err
	}
	meanwhile()
	cancel(context.Cause(ctx))
	o.leave()
	<-o.drained
	return ctx.Err()
}

// enter reads the clock, so that nothing passes after a pause. A step that is part of
// another may start while the gate drains.
func (o *opening) enter(nested bool) bool {
	for nested || o.ctx.Err() == nil {
		steps := o.steps.Load()
		if steps == 0 {
			return false
		}
		if o.steps.CompareAndSwap(steps, steps+1) {
			if o.term.Valid() {
				return true
			}
			o.leave()
			return false
		}
	}
	return false
}

func (o *opening) leave() {
	if o.steps.Add(-1) == 0 {
		close(o.drained)
	}
}

// Do waits for a valid term, and returns the result of step. If ctx ends first, or
// RunGated does, it returns an error without calling step.
//
// The context that step gets ends with ctx or the term's work, and is good only until step
// returns. Writes and further steps under it pass only in that term.
func (g *Gate) Do(ctx context.Context, step func(ctx context.Context, term *Term) error) error {
	o, nested, err := g.admit(ctx, false)
	if err != nil {
		return err
	}
	defer o.leave()
	switch {
	case nested:
		return step(ctx, o.term)
	case ctx == context.Background() || ctx == context.TODO():
		return step(o.bare, o.term)
	}
	joined := &stepContext{Context: ctx, opening: o}
	defer joined.finish()
	return step(joined, o.term)
}

// admit returns the opening that a step has entered. nested is set if ctx belongs to it
// already. A write waits only for a term that follows ours with nobody in between.
func (g *Gate) admit(ctx context.Context, write bool) (o *opening, nested bool, err error) {
	switch o = g.openingOf(ctx); {
	case ctx.Err() != nil && (o == nil || o.term.Valid()):
		return nil, false, ctx.Err()
	case o != nil && o.enter(true):
		return o, true, nil
	case o != nil:
		return nil, true, fmt.Errorf("%w: the term that this step belongs to is over", ErrLost)
	}
	// displaced is closed once another may have led since the term that the write began after.
	var displaced <-chan struct{}
	for s := g.state.Load(); ; s = g.state.Load() {
		if write && displaced == nil {
			if s.last == nil {
				return nil, false, ErrStandby
			}
			displaced = s.last.term.core().Tenure()
		}
		if s.last != nil && (!write || s.last.term.core().Tenure() == displaced) && s.last.enter(false) {
			return s.last, false, nil
		}
		if s.ended != nil {
			return nil, false, s.ended
		}
		select {
		case <-s.replaced:
		case <-displaced:
			return nil, false, ErrStandby
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

// openingOf finds the term of a context that came from Do, or from the term itself.
func (g *Gate) openingOf(ctx context.Context) *opening {
	if o, ok := ctx.Value(g).(*opening); ok {
		return o
	}
	if term := carry.TermOf(ctx); term != nil {
		if o, ok := term.Opening().Load().(*opening); ok && o.gate == g {
			return o
		}
	}
	return nil
}
