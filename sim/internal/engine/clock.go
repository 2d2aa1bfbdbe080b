package engine

import (
	"math"
	"time"
)

// epochMicros is the true wall time at the start: 2030-01-01T00:00:00Z.
const epochMicros = 1_893_456_000_000_000

// clock is a node's view of time.
type clock struct {
	// It read reading at the true time since, and has run at 1+drift from then.
	since, reading time.Duration
	drift          float64
	// offset is what the wall clock shows beyond the monotonic one.
	offset time.Duration
}

func (c *clock) read(now time.Duration) time.Duration {
	elapsed := now - c.since
	if c.drift != 0 {
		elapsed += time.Duration(float64(elapsed) * c.drift)
	}
	return c.reading + elapsed
}

func (c *clock) wall(reading time.Duration) time.Time {
	return time.Unix(epochMicros/1e6, int64(reading+c.offset))
}

// when is the true time at which the clock reaches a reading.
func (c *clock) when(reading time.Duration) time.Duration {
	switch {
	case reading > math.MaxInt64/32:
		return never
	case c.drift == 0 || reading <= c.reading:
		return c.since + reading - c.reading
	}
	at := c.since + time.Duration(float64(reading-c.reading)/(1+c.drift))
	for c.read(at) < reading {
		at++
	}
	return at
}

func (c *clock) setDrift(now time.Duration, drift float64) {
	c.since, c.reading, c.drift = now, c.read(now), drift
}
