//go:build !linux

package clockx

import "time"

func timeAsleep() time.Duration { return 0 }
