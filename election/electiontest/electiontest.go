// Package electiontest gives a work function a term that its test controls. There is no
// election, store or timer behind it. To test a whole election, use backends/memory.
package electiontest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
)

// defaultLeft is the window of the default timings.
const defaultLeft = 12 * time.Second

var lastToken atomic.Uint64

// Leader controls one term. Its methods are safe for concurrent use.
type Leader struct {
	term     *carry.Term
	ctx      context.Context
	shutDown context.CancelFunc
}

// NewLeader begins a term whose token is greater than any that it gave before. ctx
// is as Run's: the work's context has its values, and its end is a shutdown.
func NewLeader(ctx context.Context) *Leader { return NewLeaderWithToken(ctx, lastToken.Add(1)) }

// NewLeaderWithToken is like [NewLeader], with a token of the test's choice.
func NewLeaderWithToken(ctx context.Context, token uint64) *Leader {
	// On a clock that stands still, the term changes only when the test says so.
	l := &Leader{term: carry.NewTerm(ctx, carry.NewAlarm(clockx.NewFake()), token, defaultLeft, nil, nil)}
	l.ctx, l.shutDown = context.WithCancel(l.term.Context())
	if context.AfterFunc(ctx, l.shutDown); ctx.Err() != nil {
		l.shutDown()
	}
	return l
}

// Term is the term to give the work.
func (l *Leader) Term() *election.Term { return (*election.Term)(l.term) }

// Context is the context to give the work. It ends with Shutdown or Lose.
func (l *Leader) Context() context.Context { return l.ctx }

// Run calls work and returns its error. The term ends when the work returns.
func (l *Leader) Run(work func(context.Context, *election.Term) error) error {
	defer l.term.End(context.Canceled)
	return work(l.ctx, l.Term())
}

// Shutdown ends the work's context and leaves the term valid, so that the work can drain.
func (l *Leader) Shutdown() { l.shutDown() }

// Lose ends the term and both contexts, with a cause that wraps election.ErrLost.
func (l *Leader) Lose() { l.term.End(fmt.Errorf("%w: the test ended it", election.ErrLost)) }

// Lapse makes the term invalid and cancels no context. That is what work finds when its
// process wakes from a long pause, so it catches work that never asks Valid.
func (l *Leader) Lapse() { l.SetLeft(0) }

// SetLeft sets what Term.Left returns, which is 12 s at first. A term that is over stays so.
func (l *Leader) SetLeft(left time.Duration) {
	l.term.Extend(max(left, 0))
	l.term.Left()
}
