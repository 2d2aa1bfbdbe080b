package carry

import (
	"context"
	"math"
	"os"
	"sync/atomic"
	"time"
)

// Term converts to election.Term, which documents what users may call.
type Term struct {
	token uint64
	alarm *Alarm
	// deadline is on the alarm's clock. Once it is over it never changes again.
	deadline atomic.Int64

	ctx     context.Context
	cancel  context.CancelCauseFunc
	tenure  <-chan struct{}
	opening atomic.Value
	proof   *os.File
}

type termKey struct{}

const over = math.MinInt64

// NewTerm takes only the values of ctx. A term that is found expired rings alarm.
func NewTerm(ctx context.Context, alarm *Alarm, token uint64, deadline time.Duration, proof *os.File, tenure <-chan struct{}) *Term {
	t := &Term{token: token, alarm: alarm, proof: proof, tenure: tenure}
	t.deadline.Store(int64(alarm.onClock(deadline)))
	t.ctx, t.cancel = context.WithCancelCause(context.WithValue(context.WithoutCancel(ctx), termKey{}, t))
	return t
}

// TermOf finds the term in one of its contexts, or returns nil.
func TermOf(ctx context.Context) *Term {
	t, _ := ctx.Value(termKey{}).(*Term)
	return t
}

// Token is the fencing token.
func (t *Term) Token() uint64 { return t.token }

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// ProofFile may be nil.
func (t *Term) ProofFile() *os.File { return t.proof }

// Tenure is shared by a run of terms with no other holder between, and closed at its end.
func (t *Term) Tenure() <-chan struct{} { return t.tenure }

// Opening is where a gate notes that it is open for the term.
func (t *Term) Opening() *atomic.Value { return &t.opening }

// Left reads the clock.
func (t *Term) Left() time.Duration {
	for {
		deadline := t.deadline.Load()
		if deadline == over {
			return 0
		}
		if deadline == math.MaxInt64 {
			return math.MaxInt64
		}
		if left := time.Duration(deadline) - t.alarm.clock.Elapsed(); left > 0 {
			return left
		}
		// An extension may be on its way. Whichever of the two lands first stands.
		if t.deadline.CompareAndSwap(deadline, over) {
			t.alarm.Ring()
			return 0
		}
	}
}

// Extend takes a time of the machine. It reports false if the term has already been seen to be over.
func (t *Term) Extend(deadline time.Duration) bool {
	old := t.deadline.Load()
	return old != over && t.deadline.CompareAndSwap(old, int64(t.alarm.onClock(deadline)))
}

// End cancels the context with cause.
func (t *Term) End(cause error) {
	t.deadline.Store(over)
	t.cancel(cause)
}
