//go:build !linux && !darwin

package history

import "time"

// Now reads the wall clock, the only one here that processes share.
func Now() time.Duration { return time.Duration(time.Now().UnixNano()) }
