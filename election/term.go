package election

import (
	"context"
	"os"
	"time"

	"github.com/leasehold/leasehold/internal/carry"
)

// Term is one unbroken spell of leadership. Its methods are safe for concurrent use.
type Term carry.Term

func (t *Term) core() *carry.Term { return (*carry.Term)(t) }

// Token is the term's fencing token, greater than that of every earlier term. Send
// it with each write to a resource that can refuse tokens lower than the highest it
// has seen.
func (t *Term) Token() uint64 { return t.core().Token() }

// Valid reports whether the term is still on. It reads the clock, so it is right
// even straight after the process was paused, when contexts have yet to be
// cancelled. Once false it stays false. It neither locks nor allocates.
func (t *Term) Valid() bool { return t.Left() > 0 }

// Left is how long the term lasts if no further renewal is confirmed, and zero once
// it is over.
func (t *Term) Left() time.Duration { return t.core().Left() }

// Context ends with the term, but not at shutdown, so it is the one to drain under.
// It has the values of Run's context. If the term is lost, its cause wraps ErrLost.
func (t *Term) Context() context.Context { return t.core().Context() }

// ProofFile is the open file whose lock tells other candidates on this host that
// the term's work may still be running, or nil if there is none. Child processes
// inherit it by themselves; send it to any other process that works for the term.
// All of this process's terms share it, so don't close it.
func (t *Term) ProofFile() *os.File { return t.core().ProofFile() }
