package carry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// Board holds the latest Posting of a Run, and shows it as a Status. It is safe for concurrent use.
type Board[Posting, Status any] struct {
	// View makes a Status that its receiver may keep.
	View func(*Posting) Status

	latest atomic.Pointer[Posting]

	mu        sync.Mutex
	observers []chan Status
}

// Latest must not be modified.
func (b *Board[Posting, Status]) Latest() *Posting { return b.latest.Load() }

// Observe delivers the current status and then the latest after each Post, until ctx ends.
func (b *Board[Posting, Status]) Observe(ctx context.Context) <-chan Status {
	updates := make(chan Status, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	updates <- b.View(b.Latest())
	b.observers = append(b.observers, updates)
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.observers = slices.DeleteFunc(b.observers, func(o chan Status) bool { return o == updates })
		close(updates)
	})
	return updates
}

// Post never waits for an observer.
func (b *Board[Posting, Status]) Post(p *Posting) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest.Store(p)
	for _, updates := range b.observers {
		select {
		case <-updates:
		default:
		}
		updates <- b.View(p)
	}
}
