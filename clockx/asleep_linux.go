package clockx

import (
	"time"

	"golang.org/x/sys/unix"
)

// timeAsleep is the total of all suspends since boot. Being preempted between
// the two readings distorts it, so it takes the best of a few tries.
func timeAsleep() time.Duration {
	var asleep time.Duration
	for range 3 {
		var boot, awake unix.Timespec
		if unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) != nil || unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake) != nil {
			return 0
		}
		asleep = max(asleep, time.Duration(boot.Nano()-awake.Nano()))
	}
	return asleep
}
