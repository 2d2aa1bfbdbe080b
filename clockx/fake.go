package clockx

import (
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"
)

// Fake is a clock that a test moves, and on which the machine can sleep or have
// its time of day set.
type Fake struct {
	timers      Monotonic
	mock        *clock.Mock
	slept, step atomic.Int64
}

// NewFake returns a clock that stands still until Add is called.
func NewFake() *Fake {
	mock := clock.NewMock()
	return &Fake{timers: AsMonotonic(mock), mock: mock}
}

// NewFakeOn returns a clock that runs with base. On System in a testing/synctest
// bubble it is deterministic, which NewFake's is not.
func NewFakeOn(base Clock) *Fake { return &Fake{timers: AsMonotonic(base)} }

// Add lets d pass and fires the timers that are due. On a clock from NewFakeOn
// it waits for that.
func (f *Fake) Add(d time.Duration) {
	if f.mock != nil {
		f.mock.Add(d)
		return
	}
	passed := make(chan struct{})
	f.timers.AfterFunc(d, func() { close(passed) })
	<-passed
}

// Suspend lets d pass at once with the machine asleep: timers don't notice.
func (f *Fake) Suspend(d time.Duration) { f.slept.Add(int64(d)) }

// Step sets the time of day forward or back by d.
func (f *Fake) Step(d time.Duration) { f.step.Add(int64(d)) }

// Now implements Clock.
func (f *Fake) Now() time.Time {
	return f.timers.Now().Add(time.Duration(f.slept.Load() + f.step.Load()))
}

// Elapsed implements Monotonic.
func (f *Fake) Elapsed() time.Duration { return f.timers.Elapsed() + time.Duration(f.slept.Load()) }

// AfterFunc implements Clock.
func (f *Fake) AfterFunc(d time.Duration, fn func()) *clock.Timer { return f.timers.AfterFunc(d, fn) }
