package clockx

import (
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"
)

// System returns the real clock. On Linux its Elapsed counts suspend, which Go's
// own monotonic time does not; its timers still stand still meanwhile. Inside a
// testing/synctest bubble it follows the bubble's time.
func System() Monotonic { return newSystem(timeAsleep) }

func newSystem(asleep func() time.Duration) *system {
	return &system{Clock: clock.New(), start: time.Now(), asleep: asleep, asleepAtStart: asleep()}
}

type system struct {
	clock.Clock
	start time.Time

	// asleep takes system calls, so it is asked only when the time of day has
	// jumped against monotonic time, as it does on waking.
	asleep        func() time.Duration
	asleepAtStart time.Duration
	slept, jump   atomic.Int64
}

// noise is well above the error of reading two clocks one after the other.
const noise = time.Millisecond

func (s *system) Elapsed() time.Duration {
	now := time.Now()
	return s.elapsed(now.Sub(s.start), time.Duration(now.UnixNano()-s.start.UnixNano()))
}

func (s *system) elapsed(awake, byWall time.Duration) time.Duration {
	if jump := byWall - awake; (jump - time.Duration(s.jump.Load())).Abs() > noise {
		slept := int64(s.asleep() - s.asleepAtStart)
		for {
			known := s.slept.Load()
			if slept <= known+int64(noise) || s.slept.CompareAndSwap(known, slept) {
				break
			}
		}
		s.jump.Store(int64(jump))
	}
	return awake + time.Duration(s.slept.Load())
}
