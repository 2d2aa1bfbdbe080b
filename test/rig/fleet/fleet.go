// Package fleet runs the workers of elections, each in a process of its own or many in one,
// and records their history.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Fleet is a set of workers that should work one at a time. The zero value is
// ready to use; the caller must Close it.
type Fleet struct {
	// OnEvent, if set before the first Start, sees each step of work, and its end, as it arrives. Calls for different workers are concurrent.
	OnEvent func(*Worker, worker.Event)

	mu      sync.Mutex
	workers []*Worker
	spans   history.History
	notes   []worker.Event
}

// Worker is one candidate of a fleet.
type Worker struct {
	*Process
	// Name is unique in the fleet, and is the identity unless the configuration gave one.
	Name string
	// Config is as it was given, so that it can start a replacement.
	Config worker.Config

	fleet *Fleet
	id    int
	// Guarded by fleet.mu.
	term, span int
}

// Kube returns what a worker needs of a configuration that has a token.
func Kube(config *rest.Config) worker.Kube {
	return worker.Kube{Host: config.Host, Token: config.BearerToken, CAFile: config.CAFile, CAData: config.CAData}
}

// Start starts a worker in a process of its own, and returns once it campaigns and can be shut down cleanly.
func (f *Fleet) Start(program Program, config worker.Config) (*Worker, error) {
	p, err := Launch(program)
	if err != nil {
		return nil, err
	}
	w := f.Join(p, config)
	_, err = p.Usage(false)
	return w, err
}

// Join starts a worker in p. To share p with others, it must be Crowded.
func (f *Fleet) Join(p *Process, config worker.Config) *Worker {
	f.mu.Lock()
	w := &Worker{Process: p, Name: fmt.Sprint(p.Program, "-", len(f.workers)+1), Config: config, fleet: f}
	f.workers = append(f.workers, w)
	f.mu.Unlock()
	config.Identity = cmp.Or(config.Identity, w.Name)
	p.start(w, config)
	return w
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

// Events returns those of a kind that is no part of the History: Restarted or Stretched.
func (f *Fleet) Events(kind worker.EventKind) []worker.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.notes), func(event worker.Event) bool { return event.Kind != kind })
}

// Await waits for a span that matches, and returns the earliest with its worker.
func (f *Fleet) Await(ctx context.Context, match func(history.Span) bool) (*Worker, history.Span, error) {
	for {
		workers := f.Workers()
		allExited := len(workers) > 0 && !slices.ContainsFunc(workers, func(w *Worker) bool { return !w.Exited() })
		spans := f.History()
		if i := slices.IndexFunc(spans, match); i >= 0 {
			for _, w := range f.Workers() {
				if w.Name == spans[i].Worker {
					return w, spans[i], nil
				}
			}
		}
		if allExited {
			return nil, history.Span{}, workers[len(workers)-1].Err()
		}
		if !proc.Sleep(ctx, 20*time.Millisecond) {
			return nil, history.Span{}, fmt.Errorf("the awaited work did not happen: %w\n%s", context.Cause(ctx), spans)
		}
	}
}

// AwaitLeader waits until somebody takes a step of work later than this call, or is Crowded and at work.
func (f *Fleet) AwaitLeader(ctx context.Context) (*Worker, history.Span, error) {
	now := history.Now()
	return f.Await(ctx, func(span history.Span) bool { return span.End > now })
}

// Close ends every worker, but no process that they share.
func (f *Fleet) Close() {
	for _, w := range f.Workers() {
		if w.Config.Crowded {
			w.Leave()
		} else {
			w.Crash()
		}
	}
}

func (f *Fleet) record(w *Worker, event worker.Event) {
	f.mu.Lock()
	if event.Term == 0 {
		f.notes = append(f.notes, event)
		f.mu.Unlock()
		return
	}
	if event.Term != w.term {
		w.term, w.span = event.Term, len(f.spans)
		f.spans = append(f.spans, history.Span{Worker: w.Name, Token: event.Token, Start: event.At})
	}
	f.spans[w.span].End = event.At
	if w.Config.Crowded && event.Kind == worker.Worked {
		f.spans[w.span].End = history.Ongoing
	}
	f.mu.Unlock()
	if f.OnEvent != nil {
		f.OnEvent(w, event)
	}
}
