package locktest

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// watch follows the store as an elector would, watching anew when a stream ends.
type watch struct {
	f      *fixture
	sights chan driver.Observation
	cancel context.CancelFunc
	// done closes when the watch has been stopped, or refused.
	done    chan struct{}
	refusal error
	last    *driver.Observation
}

// watch returns nil if the store has no watch.
func (f *fixture) watch() *watch {
	watcher, ok := f.dial(false).(driver.Watcher)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithCancel(f.ctx)
	w := &watch{f: f, sights: make(chan driver.Observation, 256), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		for ctx.Err() == nil {
			err := watcher.Watch(ctx, func(seen driver.Observation) {
				select {
				case w.sights <- seen:
				case <-ctx.Done():
				}
			})
			if unoffered(err) {
				w.refusal = err
				return
			}
			select {
			case <-time.After(20 * time.Millisecond):
			case <-ctx.Done():
			}
		}
	}()
	f.t.Cleanup(w.stop)
	return w
}

func (w *watch) stop() {
	w.cancel()
	select {
	case <-w.done:
	case <-w.f.abandon.Done():
		w.f.stuck.Store(true)
		w.f.t.Errorf("Watch: %v", errStuck)
	}
}

// await returns the first sight that is wanted, or false if there is no watch to be had.
func (w *watch) await(what string, wanted func(driver.Observation) bool) (driver.Observation, bool) {
	if w == nil {
		return driver.Observation{}, false
	}
	w.f.t.Helper()
	for {
		select {
		case seen := <-w.sights:
			if w.last != nil && seen.Revision != 0 {
				w.f.follows(*w.last, seen)
			}
			w.last = &seen
			if wanted(seen) {
				return seen, true
			}
		case <-w.done:
			if w.refusal == nil {
				w.f.FailNow("the watch never showed "+what, "its last sight was %+v", w.last)
			}
			return driver.Observation{}, false
		}
	}
}

// shows awaits the holder, token and state of want. It skips the check if there is no watch.
func (f *fixture) shows(w *watch, want driver.Observation) driver.Observation {
	f.t.Helper()
	seen, ok := w.await("a "+want.State.String()+" record", like(want))
	if !ok {
		f.t.Skip("the store offers no watch")
	}
	return seen
}

func like(want driver.Observation) func(driver.Observation) bool {
	return func(seen driver.Observation) bool {
		return seen.State == want.State && seen.Holder == want.Holder && seen.Token == want.Token
	}
}

func watchStartsWithCurrentState(f *fixture) {
	f.leader("earlier").release()
	a := f.leader("a")
	first, ok := f.watch().await("anything", func(driver.Observation) bool { return true })
	if !ok {
		f.t.Skip("the store offers no watch")
	}
	a.holds(first)
	f.unchanged(first, "reading what the watch showed")
}

func watchKeepsOrder(f *fixture) {
	w := f.watch()
	a := f.leader("a")
	f.shows(w, a.seen)
	if renewed := a.renew(); !renewed.Alive {
		w.await("a renewal", func(seen driver.Observation) bool { return seen.Seq == renewed.Seq })
	}
	for range 3 {
		a = f.leader("b")
		a.renew()
	}
	released := f.shows(w, a.release())
	f.True(released.Equal(&a.seen.Record), "the watch showed %+v for %+v", released.Record, a.seen.Record)

	c := f.claimant("c")
	result := c.acquire(released)
	f.NoError(result.err, "Acquire on what the watch showed")
	c.seen = f.shows(w, result.seen)
	c.renew()
}

func watchMissesNothingAtStart(f *fixture) {
	a := f.leader("a")
	for range 6 {
		w := f.watch()
		// A store that reads and then subscribes has its gap just here.
		f.shows(w, a.seen)
		f.shows(w, a.release())
		w.stop()
		a = f.leader("a")
	}
}

func watchRecovers(f *fixture) {
	f.wants("Disconnect", f.Disconnect != nil)
	w := f.watch()
	f.shows(w, f.leader("a").seen)
	f.hooked("Disconnect", f.Disconnect())

	b := f.claimant("b")
	b.conn, f.reader = f.dial(true), f.dial(true)
	// Fresh connections may still share a transport that has yet to notice the break.
	for _, conn := range []driver.Conn{b.conn, f.reader} {
		for f.ctx.Err() == nil && f.call(func() (driver.Observation, error) { return conn.Get(f.ctx) }).err != nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
	b.takeOver()
	f.shows(w, b.release())
}
