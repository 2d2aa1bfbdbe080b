package carry

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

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

// Counters are safe for concurrent use.
type Counters struct {
	mu     sync.Mutex
	totals Totals
}

// Totals is a reading of Counters, from which election.Stats are made.
type Totals struct {
	Terms          uint64
	losses         [safety.Rewound + 1]uint64
	requests       [machine.Watch + 1][len(outcomeNames)]uint64
	renewalsAtMost [len(latencyBounds)]uint64
	renewalTime    time.Duration
}

// TermBegan counts a term.
func (c *Counters) TermBegan() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.Terms++
}

// TermLost counts a loss.
func (c *Counters) TermLost(cause safety.Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.losses[cause]++
}

func (c *Counters) requestEnded(op machine.Op, outcome outcome, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if op == machine.LookBack {
		op = machine.Watch
	}
	c.totals.requests[op][outcome]++
	if op != machine.Renew || outcome != outcomeOK {
		return
	}
	c.totals.renewalTime += took
	for i, bound := range latencyBounds {
		if took <= bound {
			c.totals.renewalsAtMost[i]++
		}
	}
}

// Totals reads the counters.
func (c *Counters) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.totals
}

// Losses is by cause.
func (t *Totals) Losses() map[string]uint64 {
	losses := map[string]uint64{}
	for cause := safety.Lapsed; cause <= safety.Rewound; cause++ {
		losses[cause.String()] = t.losses[cause]
	}
	return losses
}

// Requests is by election.RequestKind.
func Requests[Kind ~struct{ Op, Outcome string }](t *Totals) map[Kind]uint64 {
	requests := map[Kind]uint64{}
	for op := machine.Get; op <= machine.Watch; op++ {
		for outcome, name := range outcomeNames {
			requests[Kind{op.String(), name}] = t.requests[op][outcome]
		}
	}
	return requests
}

// Histogram converts to election.Histogram.
type Histogram struct {
	Count  uint64
	Sum    time.Duration
	AtMost map[time.Duration]uint64
}

// Renewals is the latency of those that succeeded.
func (t *Totals) Renewals() Histogram {
	h := Histogram{Count: t.requests[machine.Renew][outcomeOK], Sum: t.renewalTime, AtMost: map[time.Duration]uint64{}}
	for i, bound := range latencyBounds {
		h.AtMost[bound] = t.renewalsAtMost[i]
	}
	return h
}
