package carry

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/internal/machine"
)

// longestNap bounds how long a term's context outlasts a suspend, during which
// timers stand still.
const longestNap = 900 * time.Millisecond

// Alarm keeps a machine's time, and wakes the loop that steps it. Set, Heard and Stop
// are for that loop's goroutine.
type Alarm struct {
	// Rung has a value when the loop should step. It then calls Heard.
	Rung chan struct{}

	clock clockx.Monotonic
	// start is the machine's time zero. It and the other fields' times are on clock.Elapsed.
	start   time.Duration
	timer   *clock.Timer
	timerAt time.Duration
	// due is when the loop has to be back.
	due atomic.Int64
}

// NewAlarm starts the machine's time.
func NewAlarm(clock clockx.Monotonic) *Alarm {
	a := &Alarm{Rung: make(chan struct{}, 1), clock: clock, start: clock.Elapsed()}
	a.Stop()
	return a
}

// Mono is the machine's time.
func (a *Alarm) Mono() time.Duration { return a.clock.Elapsed() - a.start }

// Now is the time for a step.
func (a *Alarm) Now() machine.Now { return machine.Now{Mono: a.Mono(), Wall: a.clock.Now()} }

func (a *Alarm) onClock(t time.Duration) time.Duration {
	if t == machine.Never {
		return t
	}
	return a.start + t
}

// Set takes the Wake and the Deadline of a step. It leaves a timer that is too early
// alone: a spare step costs less than a new timer for every event.
func (a *Alarm) Set(wake, deadline time.Duration) {
	at, now := a.onClock(wake), a.clock.Elapsed()
	if deadline != 0 && deadline != machine.Never {
		at = min(at, now+longestNap)
	}
	if at != machine.Never && (a.timer == nil || a.timerAt <= now || at < a.timerAt) {
		a.Stop()
		a.timer, a.timerAt = a.clock.AfterFunc(at-now, a.Ring), at
	}
	a.due.Store(int64(at))
}

// Ring may be called from any goroutine.
func (a *Alarm) Ring() {
	select {
	case a.Rung <- struct{}{}:
	default:
	}
}

// Heard makes the next Set start a new timer.
func (a *Alarm) Heard() { a.timerAt = math.MinInt64 }

// Stop says that no step is due.
func (a *Alarm) Stop() {
	a.due.Store(int64(machine.Never))
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// Late is how long ago the loop was due to step, or zero.
func (a *Alarm) Late() time.Duration {
	due, now := time.Duration(a.due.Load()), a.clock.Elapsed()
	return now - min(due, now)
}
