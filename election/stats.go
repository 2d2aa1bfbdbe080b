package election

import (
	"time"

	"github.com/leasehold/leasehold/internal/carry"
)

// Stats are an Elector's totals since New, for monitoring. Package metrics exports
// them to Prometheus.
type Stats struct {
	// Terms counts the terms begun.
	Terms uint64
	// Losses counts lost terms by reason: lapsed, deposed, deleted, overwritten or
	// rewound.
	Losses map[string]uint64
	// Requests counts the requests that have ended.
	Requests map[RequestKind]uint64
	// Renewals is the latency of the successful renewals.
	Renewals Histogram
	// WindowLeft is Term.Left of the current term, or zero.
	WindowLeft time.Duration
}

// RequestKind is a kind of request with one kind of outcome.
type RequestKind struct {
	// Op is get, acquire, renew, release, nominate or watch, which includes looking back.
	Op string
	// Outcome is ok, conflict, denied, throttled, error, or abandoned for a request
	// that timed out or was no longer needed.
	Outcome string
}

// Histogram counts durations.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// AtMost counts the durations up to each of a fixed set of bounds.
	AtMost map[time.Duration]uint64
}

// Stats returns the totals.
func (e *Elector) Stats() Stats {
	t := e.counters.Totals()
	s := Stats{Terms: t.Terms, Losses: t.Losses(), Requests: carry.Requests[RequestKind](&t), Renewals: Histogram(t.Renewals())}
	if term := e.board.Latest().term; term != nil {
		s.WindowLeft = term.Left()
	}
	return s
}
