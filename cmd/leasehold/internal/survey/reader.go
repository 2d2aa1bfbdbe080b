package survey

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// How often a store is read while its watch is down, and while that is merely silent.
const (
	pollPeriod      = 250 * time.Millisecond
	heartbeatPeriod = 3 * time.Second
)

// Store is a store with one or more addresses, which its dials take in turn.
type Store interface {
	driver.Store
	Endpoints() int
}

// Reader is a connection to one store, with what was last read from it.
type Reader struct {
	driver.Conn
	Tracker
	store    Store
	settings Settings
}

// Settings are the timings of the election's candidates, and the bound on each request.
type Settings struct {
	Timings timing.Timings
	Timeout time.Duration
}

// Within calls request with a timeout, and says so plainly if that runs out.
func Within[T any](ctx context.Context, timeout time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	reply, err := request(ctx)
	// By the clock, as a server that was told the deadline may act on it first.
	if err != nil && time.Since(began) >= timeout-timeout/100 {
		err = fmt.Errorf("no answer within %s; check the address and the network, or raise --timeout", timeout)
	}
	return reply, err
}

// Dial reads from the store's next address. The caller must Close the result, whose
// Err tells whether that worked.
func Dial(ctx context.Context, store Store, settings Settings) *Reader {
	r := &Reader{Conn: store.Dial(false), Tracker: NewTracker(store.Name(), settings.Timings), store: store, settings: settings}
	r.read(ctx)
	return r
}

// Reach is like [Dial], on whichever address is the first to answer.
func Reach(ctx context.Context, store Store, settings Settings) *Reader {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tried := make(chan *Reader)
	for range store.Endpoints() {
		go func() { tried <- Dial(ctx, store, settings) }()
	}
	var best *Reader
	for range store.Endpoints() {
		other := <-tried
		// A refusal says more than a failure to connect does.
		if best == nil || best.Err != nil && (other.Err == nil || IsDenied(other.Err)) {
			best, other = other, best
		}
		if other != nil {
			other.Close()
		}
		if best.Err == nil {
			cancel()
		}
	}
	return best
}

// ReachAll reaches the stores at once. The caller must [CloseAll].
func ReachAll[S Store](ctx context.Context, stores []S, settings Settings) []*Reader {
	return Each(stores, func(store S) *Reader { return Reach(ctx, store, settings) })
}

// CloseAll closes each reader.
func CloseAll(readers []*Reader) {
	for _, reader := range readers {
		reader.Close()
	}
}

// IsDenied reports whether err is for want of a permission.
func IsDenied(err error) bool {
	_, denied := errors.AsType[*driver.DeniedError](err)
	return denied
}

func (r *Reader) read(ctx context.Context) {
	asked, prev := r.now(), r.view.Seen()
	query := r.view.Ask(asked)
	seen, err := Within(ctx, r.settings.Timeout, r.Get)
	if err == nil {
		r.believe(prev, r.view.Answered(r.now(), query, &seen), asked)
	} else if ctx.Err() == nil || prev == nil { // A read that was called off says nothing about the store.
		r.Snapshot = Snapshot{Lock: r.Lock, Err: err}
	}
}

func (r *Reader) untilRead(period time.Duration) time.Duration {
	if r.tick.Now < r.decidedAt {
		return min(period, r.decidedAt-r.now())
	}
	return period
}

// follow keeps the snapshot current, and calls changed after each update, until ctx ends.
func (r *Reader) follow(ctx context.Context, changed func()) {
	for mayWatch := true; ctx.Err() == nil; {
		if watcher, ok := r.Conn.(driver.Watcher); ok && mayWatch && r.Err == nil {
			mayWatch = !IsDenied(r.watch(ctx, watcher, changed))
		}
		pause := r.untilRead(pollPeriod)
		if r.Err != nil {
			pause = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if r.Err != nil {
			r.redial(ctx)
		} else {
			r.read(ctx)
		}
		changed()
	}
}

func (r *Reader) redial(ctx context.Context) {
	next := Reach(ctx, r.store, r.settings)
	if ctx.Err() == nil {
		*r, *next = *next, *r
	}
	next.Close()
}

func (r *Reader) watch(ctx context.Context, watcher driver.Watcher, changed func()) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, ended := make(chan driver.Observation), make(chan error, 1)
	running.Go(func() {
		ended <- watcher.Watch(ctx, func(seen driver.Observation) {
			select {
			case events <- seen:
			case <-ctx.Done():
			}
		})
	})
	for r.Err == nil && ctx.Err() == nil {
		select {
		case err := <-ended:
			return err
		case seen := <-events:
			if !r.Take(&seen, time.Time{}) { // Only a read tells late news from a restored store.
				r.read(ctx)
			}
		// A store that has gone silent must not pass for a holder that has.
		case <-time.After(r.untilRead(heartbeatPeriod)):
			r.read(ctx)
		}
		changed()
	}
	return nil
}
