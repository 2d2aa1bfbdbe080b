package survey

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Snapshots returns what each reader last saw.
func Snapshots(readers []*Reader) []Snapshot {
	snapshots := make([]Snapshot, len(readers))
	for i, reader := range readers {
		snapshots[i] = reader.Snapshot
	}
	return snapshots
}

// Each calls do for all items at once, so that they share their round trip.
func Each[Item, Result any](items []Item, do func(Item) Result) []Result {
	results := make([]Result, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = do(item) })
	}
	running.Wait()
	return results
}

// Follow calls visit now, and whenever a record or a holder's pulse may have
// changed, until it returns false or ctx ends. The readers are its own until then.
func Follow(ctx context.Context, readers []*Reader, visit func([]Snapshot) bool) {
	snapshots := Snapshots(readers)
	if !visit(snapshots) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	var visiting sync.Mutex
	for i, reader := range readers {
		running.Go(func() {
			reader.follow(ctx, func() {
				visiting.Lock()
				defer visiting.Unlock()
				if snapshots[i] = reader.Snapshot; ctx.Err() == nil && !visit(snapshots) {
					cancel()
				}
			})
		})
	}
	running.Wait()
}

// Undecided reports whether any holder has yet to show whether it renews.
func Undecided(snapshots []Snapshot) bool {
	return slices.ContainsFunc(snapshots, func(s Snapshot) bool { return s.Pulse == Unseen })
}

// Observe follows the readers for as long as pending holds, or until limit has passed,
// and returns how long that took.
func Observe(ctx context.Context, readers []*Reader, limit time.Duration, pending func([]Snapshot) bool) time.Duration {
	if limit == 0 || !pending(Snapshots(readers)) {
		return 0
	}
	began := time.Now()
	// Not a deadline, for which a rate limiter or a server would fail a request
	// before the context ends, as if the store were at fault.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(limit, cancel).Stop()
	Follow(limited, readers, pending)
	took := time.Since(began)

	// A watch may lag or be cut off, so only a read shows that nothing has changed.
	var reads sync.WaitGroup
	for _, reader := range readers {
		if reader.Err == nil && !reader.Pulse.Live() {
			reads.Go(func() { reader.read(ctx) })
		}
	}
	reads.Wait()
	return took
}
