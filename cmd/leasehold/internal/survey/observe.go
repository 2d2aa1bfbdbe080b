package survey

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Sights returns what each reader last saw.
func Sights(readers []*Reader) []Sight {
	sights := make([]Sight, len(readers))
	for i, reader := range readers {
		sights[i] = reader.Sight
	}
	return sights
}

// Follow calls visit now, and whenever a record or a holder's pulse may have
// changed, until it returns false or ctx ends. The readers are its own until then.
func Follow(ctx context.Context, readers []*Reader, visit func([]Sight) bool) {
	sights := Sights(readers)
	if !visit(sights) {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type news struct {
		member int
		sight  Sight
	}
	updates := make(chan news)
	for i, reader := range readers {
		running.Go(func() {
			reader.follow(ctx, func() {
				select {
				case updates <- news{i, reader.Sight}:
				case <-ctx.Done():
				}
			})
		})
	}
	for {
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			sights[update.member] = update.sight
		case <-time.After(untilStale(sights)):
		}
		if ctx.Err() != nil || !visit(sights) {
			return
		}
	}
}

func untilStale(sights []Sight) time.Duration {
	soonest := time.Hour
	for _, sight := range sights {
		if left := time.Until(sight.StaleAt()); left > 0 {
			soonest = min(soonest, left)
		}
	}
	return soonest
}

// Undecided reports whether any holder has yet to show whether it renews.
func Undecided(sights []Sight) bool {
	return slices.ContainsFunc(sights, func(s Sight) bool { return s.Pulse(time.Now()) == Unseen })
}

// Observe follows the readers until each holder is seen to renew or to be stale, or
// limit has passed, and returns how long that took.
func Observe(ctx context.Context, readers []*Reader, limit time.Duration) time.Duration {
	return ObserveWhile(ctx, readers, limit, Undecided)
}

// ObserveWhile is like [Observe], for as long as pending holds.
func ObserveWhile(ctx context.Context, readers []*Reader, limit time.Duration, pending func([]Sight) bool) time.Duration {
	if limit == 0 || !pending(Sights(readers)) {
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
		if reader.Err == nil && !reader.Pulse(time.Now()).Live() {
			reads.Go(func() { reader.read(ctx) })
		}
	}
	reads.Wait()
	return took
}
