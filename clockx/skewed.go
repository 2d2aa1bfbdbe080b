package clockx

import (
	"fmt"
	"math"
	"time"

	"github.com/benbjohnson/clock"
)

// Skewed returns a clock that is ahead of base by offset, and from now on runs at
// rate times its speed. It panics unless rate is positive.
func Skewed(base Clock, offset time.Duration, rate float64) Monotonic {
	if rate <= 0 || math.IsNaN(rate) {
		panic(fmt.Sprintf("clockx: the rate (%v) must be positive; 1 is the speed of the base clock", rate))
	}
	monotonic := AsMonotonic(base)
	return skewed{base: monotonic, start: monotonic.Elapsed(), offset: offset, rate: rate}
}

type skewed struct {
	base          Monotonic
	start, offset time.Duration
	rate          float64
}

func (s skewed) Elapsed() time.Duration {
	return time.Duration(float64(s.base.Elapsed()-s.start) * s.rate)
}

func (s skewed) Now() time.Time {
	gained := time.Duration(float64(s.base.Elapsed()-s.start) * (s.rate - 1))
	return s.base.Now().Add(s.offset + gained)
}

func (s skewed) AfterFunc(d time.Duration, f func()) *clock.Timer {
	return s.base.AfterFunc(time.Duration(math.Ceil(float64(d)/s.rate)), f)
}
