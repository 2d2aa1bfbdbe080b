//go:build linux || darwin

package history

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now reads a monotonic clock that all processes of this machine share.
func Now() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		panic(err)
	}
	return time.Duration(now.Nano())
}
