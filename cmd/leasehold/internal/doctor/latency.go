package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
)

// measure is the median time of three reads on a connection that is already open.
// One that fails counts with the time that it took.
func (e *exam) measure(ctx context.Context) time.Duration {
	samples := survey.Each([]int{1, 2, 3}, func(int) time.Duration {
		began := time.Now()
		_, _ = survey.Within(ctx, e.Timeout, e.reader.Get)
		return time.Since(began)
	})
	slices.Sort(samples)
	return samples[1]
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Microsecond) }

func (e *exam) checkLatency(read time.Duration, overlap bool) {
	e.checkDelay("latency", fmt.Sprintf("a read takes %s", rounded(read)), read, overlap)
}

// checkDelay holds a round trip against the slowest that keeps a term. The next
// renewal must answer inside the window; it is sent a period after the last or, if
// they can't overlap, only once that has answered.
func (e *exam) checkDelay(check, measured string, latency time.Duration, overlap bool) {
	window := e.longest().Window()
	limit := window - e.longest().RetryPeriod
	if !overlap {
		limit = min(limit, window/2)
	}
	text := fmt.Sprintf("%s; with timings %s a leader keeps its term while that is under %s",
		measured, e.Timings, limit.Round(time.Millisecond))
	enough := max(12*latency, e.longest().LeaseDuration).Truncate(time.Second) + time.Second
	fix := fmt.Sprintf("find out what slows the store, or run every candidate with --leader-election-lease-duration %s and the other timings unset", enough)
	if e.Timings.MaxLeaseDuration != 0 {
		fix = fmt.Sprintf("find out what slows the store, or run every candidate with --leader-election-max-lease-duration %s", enough)
	}
	switch {
	case latency >= limit:
		e.find(Fault, check, text, fix)
	case latency >= limit/4:
		e.find(Advice, check, text+", which leaves little room for a slow spell", fix)
	default:
		e.pass(check, "%s", text)
	}
}
