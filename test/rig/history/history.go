// Package history judges who worked when. It sees only what workers report, on
// a clock that all processes share, and knows nothing of how they were elected.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The faults that [History.Check] finds.
var (
	ErrOverlap    = errors.New("two workers at once")
	ErrTokenOrder = errors.New("token did not rise")
)

// Ongoing is the End of work that goes on until its worker says otherwise.
const Ongoing = time.Duration(math.MaxInt64)

// Span is one term's work, from its first step to its latest, on the clock of [Now].
type Span struct {
	Worker string
	// Token is zero for a library that has none.
	Token      uint64
	Start, End time.Duration
}

func (s Span) String() string {
	return fmt.Sprintf("%s worked from %.4fs to %.4fs with token %d", s.Worker, s.Start.Seconds(), s.End.Seconds(), s.Token)
}

// History holds the spans of one election.
type History []Span

// Sorted returns a copy in order of start.
func (h History) Sorted() History {
	return slices.SortedStableFunc(slices.Values(h), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
}

// Check returns every [ErrOverlap] and [ErrTokenOrder], joined.
func (h History) Check() error {
	var faults []error
	var latest, highest Span
	for _, span := range h.Sorted() {
		if span.Start < latest.End {
			faults = append(faults, fmt.Errorf("%w: %v, and %v", ErrOverlap, latest, span))
		}
		if span.End > latest.End {
			latest = span
		}
		if span.Token > highest.Token {
			highest = span
		} else if span.Token != 0 {
			faults = append(faults, fmt.Errorf("%w: %v, then %v", ErrTokenOrder, highest, span))
		}
	}
	return errors.Join(faults...)
}

func (h History) String() string {
	var text strings.Builder
	for _, span := range h.Sorted() {
		fmt.Fprintln(&text, span)
	}
	return text.String()
}

// Tally is what became of the work in a stretch of time.
type Tally struct {
	// Ended counts the terms that ended.
	Ended int
	// Unled is the time with no worker, and Shared the time with several.
	Unled, Shared time.Duration
}

// Tally judges the time from one moment to another.
func (h History) Tally(from, to time.Duration) Tally {
	var t Tally
	ledUntil, sharedUntil := from, from
	for _, span := range h.Sorted() {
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
