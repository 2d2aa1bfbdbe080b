// Package fleet runs the worker processes of one election and records their history.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Fleet is a set of workers that should work one at a time. The zero value is
// ready to use; the caller must Close it.
type Fleet struct {
	// OnEvent, if set before the first Start, sees each event as it arrives. Calls for different workers are concurrent.
	OnEvent func(*Worker, worker.Event)

	mu      sync.Mutex
	workers []*Worker
	started int
	spans   history.History
}

// Workers returns every worker ever started.
func (f *Fleet) Workers() []*Worker {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.workers)
}

// History returns the work reported so far, in order of start. After Close it is complete.
func (f *Fleet) History() history.History {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.spans.Sorted()
}

// Await waits for a span that matches, and returns the earliest with its worker.
func (f *Fleet) Await(ctx context.Context, match func(history.Span) bool) (*Worker, history.Span, error) {
	for {
		spans := f.History()
		if i := slices.IndexFunc(spans, match); i >= 0 {
			for _, w := range f.Workers() {
				if w.Name == spans[i].Worker {
					return w, spans[i], nil
				}
			}
		}
		select {
		case <-ctx.Done():
			return nil, history.Span{}, fmt.Errorf("the awaited work did not happen: %w", ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// AwaitLeader waits until somebody takes a step of work later than this call.
func (f *Fleet) AwaitLeader(ctx context.Context) (*Worker, history.Span, error) {
	now := history.Now()
	return f.Await(ctx, func(span history.Span) bool { return span.End > now })
}

// Close ends every worker.
func (f *Fleet) Close() {
	for _, w := range f.Workers() {
		w.Crash()
	}
}

func (f *Fleet) record(w *Worker, event worker.Event) {
	f.mu.Lock()
	switch {
	case event.Kind == worker.Used:
		w.usage = event.Usage
	case event.Term != w.term:
		w.term, w.span = event.Term, len(f.spans)
		f.spans = append(f.spans, history.Span{Worker: w.Name, Token: event.Token, Start: event.At, End: event.At})
	default:
		f.spans[w.span].End = event.At
	}
	f.mu.Unlock()
	if f.OnEvent != nil {
		f.OnEvent(w, event)
	}
}
