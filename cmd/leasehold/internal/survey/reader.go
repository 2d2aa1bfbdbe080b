package survey

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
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
	Sight
	store   Store
	timeout time.Duration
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
func Dial(ctx context.Context, store Store, timeout time.Duration) *Reader {
	r := &Reader{Conn: store.Dial(false), Sight: Sight{Lock: store.Name()}, store: store, timeout: timeout}
	r.read(ctx)
	return r
}

// Reach is like [Dial], on whichever address is the first to answer.
func Reach(ctx context.Context, store Store, timeout time.Duration) *Reader {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tried := make(chan *Reader)
	for range store.Endpoints() {
		go func() { tried <- Dial(ctx, store, timeout) }()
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

// IsDenied reports whether err is for want of a permission.
func IsDenied(err error) bool {
	_, denied := errors.AsType[*driver.DeniedError](err)
	return denied
}

func (r *Reader) read(ctx context.Context) {
	began := time.Now()
	seen, err := Within(ctx, r.timeout, r.Get)
	// A read that was called off says nothing about the store.
	if ctx.Err() == nil || r.changed.IsZero() {
		r.update(seen, err, time.Now())
		// Only a read can end the trial, as a watch may lag.
		r.renewed = r.renewed || r.onTrial() && !began.Before(r.trialEnd())
	}
}

func (r *Reader) untilRead() time.Duration {
	if r.onTrial() {
		return min(heartbeatPeriod, time.Until(r.trialEnd()))
	}
	return heartbeatPeriod
}

// follow keeps the sight current, and calls changed after each update, until ctx ends.
func (r *Reader) follow(ctx context.Context, changed func()) {
	for mayWatch := true; ctx.Err() == nil; {
		if watcher, ok := r.Conn.(driver.Watcher); ok && mayWatch && r.Err == nil {
			mayWatch = !IsDenied(r.watch(ctx, watcher, changed))
		}
		pause := pollPeriod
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
	next := Reach(ctx, r.store, r.timeout)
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
			if seen.Revision == 0 || seen.Revision >= r.Revision {
				r.update(seen, nil, time.Now())
			}
		// A store that has gone silent must not pass for a holder that has.
		case <-time.After(r.untilRead()):
			r.read(ctx)
		}
		changed()
	}
	return nil
}
