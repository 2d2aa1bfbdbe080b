package election

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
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
	// Op is get, acquire, renew, release or watch, which includes looking back.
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
	e.counters.mu.Lock()
	t := e.counters.totals
	e.counters.mu.Unlock()

	s := Stats{
		Terms: t.terms, Losses: map[string]uint64{}, Requests: map[RequestKind]uint64{},
		Renewals: Histogram{Count: t.requests[machine.Renew][outcomeOK], Sum: t.renewalTime, AtMost: map[time.Duration]uint64{}},
	}
	for cause := safety.Lapsed; cause <= safety.Rewound; cause++ {
		s.Losses[cause.String()] = t.losses[cause]
	}
	for op := machine.Get; op <= machine.Watch; op++ {
		for outcome, name := range outcomeNames {
			s.Requests[RequestKind{op.String(), name}] = t.requests[op][outcome]
		}
	}
	for i, bound := range latencyBounds {
		s.Renewals.AtMost[bound] = t.renewalsAtMost[i]
	}
	if term := e.board.latest.Load().term; term != nil {
		s.WindowLeft = term.Left()
	}
	return s
}

type outcome uint8

const (
	outcomeOK outcome = iota
	outcomeConflict
	outcomeDenied
	outcomeThrottled
	outcomeAbandoned
	outcomeError
)

var outcomeNames = [...]string{"ok", "conflict", "denied", "throttled", "abandoned", "error"}

func outcomeOf(ctx context.Context, err error) outcome {
	_, denied := errors.AsType[*driver.DeniedError](err)
	_, throttled := errors.AsType[*driver.ThrottledError](err)
	switch {
	case err == nil:
		return outcomeOK
	case errors.Is(err, driver.ErrConflict):
		return outcomeConflict
	case denied:
		return outcomeDenied
	case throttled:
		return outcomeThrottled
	case ctx.Err() != nil:
		return outcomeAbandoned
	default:
		return outcomeError
	}
}

var latencyBounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second, 32 * time.Second,
}

type counters struct {
	mu sync.Mutex
	totals
}

type totals struct {
	terms          uint64
	losses         [safety.Rewound + 1]uint64
	requests       [machine.Watch + 1][len(outcomeNames)]uint64
	renewalsAtMost [len(latencyBounds)]uint64
	renewalTime    time.Duration
}

func (c *counters) termBegan() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terms++
}

func (c *counters) termLost(cause safety.Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses[cause]++
}

func (c *counters) requestEnded(op machine.Op, outcome outcome, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if op == machine.LookBack {
		op = machine.Watch
	}
	c.requests[op][outcome]++
	if op != machine.Renew || outcome != outcomeOK {
		return
	}
	c.renewalTime += took
	for i, bound := range latencyBounds {
		if took <= bound {
			c.renewalsAtMost[i]++
		}
	}
}
