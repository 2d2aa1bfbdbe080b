package election

import (
	"context"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/clockx"
)

// Term is one unbroken spell of leadership. Its methods are safe for concurrent use.
type Term struct {
	token uint64
	clock clockx.Monotonic
	// deadline is on clock.Elapsed. Once it is over it never changes again.
	deadline atomic.Int64
	// wake tells Run's loop that Valid found the term expired.
	wake func()

	ctx    context.Context
	cancel context.CancelCauseFunc
	// tenure is shared by a run of terms with no other holder between, and closed at its end.
	tenure  chan struct{}
	opening atomic.Pointer[opening]
	proof   *os.File
}

// termKey finds the term in its contexts.
type termKey struct{}

const over = math.MinInt64

// Token is the term's fencing token, greater than that of every earlier term. Send
// it with each write to a resource that can refuse tokens lower than the highest it
// has seen.
func (t *Term) Token() uint64 { return t.token }

// Valid reports whether the term is still on. It reads the clock, so it is right
// even straight after the process was paused, when contexts have yet to be
// cancelled. Once false it stays false. It neither locks nor allocates.
func (t *Term) Valid() bool { return t.Left() > 0 }

// Left is how long the term lasts if no further renewal is confirmed, and zero once
// it is over.
func (t *Term) Left() time.Duration {
	for {
		deadline := t.deadline.Load()
		if deadline == over {
			return 0
		}
		if deadline == math.MaxInt64 {
			return math.MaxInt64
		}
		if left := time.Duration(deadline) - t.clock.Elapsed(); left > 0 {
			return left
		}
		// An extension may be on its way. Whichever of the two lands first stands.
		if t.deadline.CompareAndSwap(deadline, over) {
			t.wake()
			return 0
		}
	}
}

// Context ends with the term, but not at shutdown, so it is the one to drain under.
// It has the values of Run's context. If the term is lost, its cause wraps ErrLost.
func (t *Term) Context() context.Context { return t.ctx }

// ProofFile is the open file whose lock tells other candidates on this host that
// the term's work may still be running, or nil if there is none. Child processes
// inherit it by themselves; send it to any other process that works for the term.
// All of this process's terms share it, so don't close it.
func (t *Term) ProofFile() *os.File { return t.proof }

// extend reports false if the term has already been seen to be over.
func (t *Term) extend(deadline time.Duration) bool {
	old := t.deadline.Load()
	return old != over && t.deadline.CompareAndSwap(old, int64(deadline))
}

func (t *Term) end(cause error) {
	t.deadline.Store(over)
	t.cancel(cause)
}
