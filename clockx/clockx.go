// Package clockx supplies the time that elections run on: monotonic, and counting
// the time that the machine spends asleep. It also has fake and skewed clocks for
// tests.
package clockx

import (
	"time"

	"github.com/benbjohnson/clock"
)

// Clock is the part of clock.Clock that an election uses, so every clock of
// github.com/benbjohnson/clock is one.
type Clock interface {
	Now() time.Time
	AfterFunc(d time.Duration, f func()) *clock.Timer
}

// Monotonic is a Clock that measures elapsed time apart from the time of day.
type Monotonic interface {
	Clock
	// Elapsed is the time since some fixed moment. It never goes back.
	Elapsed() time.Duration
}

// AsMonotonic returns c if it is Monotonic, and otherwise measures elapsed time
// by its Now.
func AsMonotonic(c Clock) Monotonic {
	if m, ok := c.(Monotonic); ok {
		return m
	}
	return stopwatch{c, c.Now()}
}

type stopwatch struct {
	Clock
	start time.Time
}

func (s stopwatch) Elapsed() time.Duration { return s.Now().Sub(s.start) }
