package crowd

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/test/rig/history"
)

// ongoing is the End of a span whose work goes on.
const ongoing = time.Duration(math.MaxInt64)

// Election is the candidates of a crowd that share a lock. Its methods are for one goroutine.
type Election struct {
	crowd     *Crowd
	candidate host.Candidate
	// joined holds the candidates' IDs.
	joined []int

	mu    sync.Mutex
	spans history.History
	// began is closed, and replaced, when work begins.
	began chan struct{}
}

// NewElection returns an election, with no candidates yet, for the lock that candidate names.
func (c *Crowd) NewElection(candidate host.Candidate) *Election {
	return &Election{crowd: c, candidate: candidate, began: make(chan struct{})}
}

// Join starts one more candidate.
func (e *Election) Join() {
	c, candidate := e.crowd, e.candidate
	c.mu.Lock()
	c.elections = append(c.elections, e)
	candidate.ID = len(c.elections)
	c.mu.Unlock()
	e.joined = append(e.joined, candidate.ID)
	c.send(host.Command{Start: &candidate})
}

// Stop shuts down the candidate that worked in span.
func (e *Election) Stop(span history.Span) {
	id, _ := strconv.Atoi(span.Worker) // record wrote it
	e.crowd.send(host.Command{Stop: id})
}

// Disband shuts down every candidate.
func (e *Election) Disband() {
	for _, id := range e.joined {
		e.crowd.send(host.Command{Stop: id})
	}
}

func (e *Election) record(work *host.Work) {
	e.mu.Lock()
	defer e.mu.Unlock()
	name := strconv.Itoa(work.ID)
	if work.Ended {
		i := slices.IndexFunc(e.spans, func(s history.Span) bool { return s.Worker == name && s.End == ongoing })
		e.spans[i].End = work.At
		return
	}
	e.spans = append(e.spans, history.Span{Worker: name, Token: work.Token, Start: work.At, End: ongoing})
	close(e.began)
	e.began = make(chan struct{})
}

// Leader waits for work that began after the given time and goes on.
func (e *Election) Leader(ctx context.Context, after time.Duration) (history.Span, error) {
	for {
		e.mu.Lock()
		spans, began := slices.Clone(e.spans), e.began
		e.mu.Unlock()
		if i := slices.IndexFunc(spans, func(s history.Span) bool { return s.Start > after && s.End == ongoing }); i >= 0 {
			return spans[i], nil
		}
		select {
		case <-began:
		case <-e.crowd.Done():
			return history.Span{}, e.crowd.Err()
		case <-ctx.Done():
			return history.Span{}, fmt.Errorf("no leader was elected: %w", context.Cause(ctx))
		}
	}
}

// Tally is what became of the work in a stretch of time.
type Tally struct {
	// Ended counts the terms that ended.
	Ended int
	// Unled is the time with no worker, and Shared the time with several.
	Unled, Shared time.Duration
}

// Tally judges the time from one moment to another.
func (e *Election) Tally(from, to time.Duration) Tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	return tally(e.spans, from, to)
}

func tally(spans history.History, from, to time.Duration) Tally {
	var t Tally
	ledUntil, sharedUntil := from, from
	for _, span := range spans.Sorted() {
		if from <= span.End && span.End < to {
			t.Ended++
		}
		start, end := min(span.Start, to), min(span.End, to)
		t.Unled += max(start-ledUntil, 0)
		shared := min(end, ledUntil)
		t.Shared += max(shared-max(start, sharedUntil), 0)
		ledUntil, sharedUntil = max(ledUntil, end), max(sharedUntil, shared)
	}
	t.Unled += to - ledUntil
	return t
}
