package pace

import (
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// Stretch is the lease that a candidate wishes for, going by its own requests (rule 13).
type Stretch struct {
	timings timing.Timings
	// wish is the lease times a power of two, or the maximum. It halves at halveAt.
	wish, halveAt time.Duration
}

const (
	// roundTrips fit in a lease, which leaves room for latency that is scattered or rising.
	roundTrips = 8
	// calm is how long nothing must call for a stretched lease before it starts to shrink,
	// and shrinkEvery the time from one halving to the next.
	calm        = 3 * time.Minute
	shrinkEvery = 20 * time.Second
)

// NewStretch starts from the lease of t.
func NewStretch(t timing.Timings) Stretch { return Stretch{timings: t, wish: t.LeaseDuration} }

// Wish is the lease to ask for.
func (s *Stretch) Wish(now time.Duration) time.Duration {
	for s.wish > s.timings.LeaseDuration && now >= s.halveAt {
		s.wish, s.halveAt = max(s.wish/2, s.timings.LeaseDuration), s.halveAt+shrinkEvery
	}
	return s.wish
}

// Need notes a sign that the lease should be at least so long.
func (s *Stretch) Need(now, lease time.Duration) {
	if s.timings.MaxLeaseDuration == 0 || lease <= max(s.timings.LeaseDuration, s.Wish(now)/2) {
		return
	}
	for s.halveAt = now + calm; s.wish < min(lease, s.timings.MaxLeaseDuration); {
		s.wish = min(2*s.wish, s.timings.MaxLeaseDuration)
	}
}

// Answered notes the latency of a request.
func (s *Stretch) Answered(now, latency time.Duration) { s.Need(now, roundTrips*latency) }
