package etcdrules

import "time"

// Guard is the timing of the key that makes candidates of etcd's concurrency package
// wait. They believe nothing but a native lease, so that has to outlast the term.
type Guard struct {
	// Need is how long the key must last from the send of a confirmed write.
	Need time.Duration
	// TTL is that of its lease, and Beat the time between keep-alives. Those don't wait
	// for each other, so however slow etcd is, one that is recent enough has been
	// answered by the time that a write is.
	TTL, Beat time.Duration
}

// GuardFor serves claims that never count on a lease above longest. A stretch can't
// wait for a longer native lease to be granted.
func GuardFor(longest time.Duration) Guard {
	slack := min(max(longest*2/3, 2*time.Second), 10*time.Second)
	return Guard{Need: longest, TTL: (longest + slack + time.Second - 1).Truncate(time.Second), Beat: slack * 3 / 4}
}

// Waits reports whether a candidate of the concurrency package is kept waiting by the
// guard key. Each is given as the revision that created it, zero for a missing guard.
func Waits(session, guard int64) bool { return guard != 0 && guard < session }
