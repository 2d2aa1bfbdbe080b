package etcdrules

import (
	"slices"
	"time"
)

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

// Rebeat is the time after which a keep-alive without an answer is followed by another.
const Rebeat = 2 * time.Second

// GuardFor serves claims that never count on a lease above longest. A stretch can't
// wait for a longer native lease to be granted.
func GuardFor(longest time.Duration) Guard {
	slack := min(max(longest*2/3, 2*time.Second), 10*time.Second)
	return Guard{Need: longest, TTL: (longest + slack + time.Second - 1).Truncate(time.Second), Beat: slack * 3 / 4}
}

// Waits reports whether a candidate of the concurrency package is kept waiting by the
// guard key. Each is given as the revision that created it, zero for a missing guard.
func Waits(session, guard int64) bool { return guard != 0 && guard < session }

// Sends remembers when a claim's writes were sent. Any sight of one confirms it, so no
// sight may be shown until the guard key outlasts the term that it gives.
type Sends []send

type send struct {
	seq uint64
	at  time.Duration
}

// Add notes a write, and forgets those whose term is over.
func (s *Sends) Add(seq uint64, now time.Duration, g Guard) {
	*s = append(slices.DeleteFunc(*s, func(old send) bool { return old.at+g.Need < now }), send{seq, now})
}

// Of is when the write was sent, if a sight of it could still prolong a term.
func (s Sends) Of(seq uint64, now time.Duration, g Guard) (at time.Duration, matters bool) {
	i := slices.IndexFunc(s, func(w send) bool { return w.seq == seq })
	if i < 0 {
		return 0, false
	}
	return s[i].at, s[i].at+g.Need >= now
}
