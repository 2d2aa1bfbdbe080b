package chaos

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
)

// What the checker finds, besides [history.ErrOverlap] and [history.ErrTokenOrder].
var (
	errStaleWrite = errors.New("stale write accepted")
	errNoLeader   = errors.New("no leader in time")
	errExit       = errors.New("a process failed")
)

// recoveryBound allows for a dead holder's lease, a claim that fails, its
// standing back, and etcd's native lease and election, which don't scale.
func recoveryBound(longestLease time.Duration) time.Duration { return 5 * longestLease }

// heal is the end of a round's faults, on the clock of [history.Now].
type heal struct {
	// at is when the servers were first seen to answer again. They did so promptly,
	// without a break, from steady until the next round.
	at, steady time.Duration
}

// recovery returns the first term that shows an election to work after the heal.
// One that merely runs out what it had left doesn't.
func (h heal) recovery(spans history.History, longestLease time.Duration) (history.Span, bool) {
	for _, span := range spans {
		if span.Start > h.at || span.End > h.at+longestLease {
			return span, true
		}
	}
	return history.Span{}, false
}

// evidence is all that the checker knows of an election. None of it comes from the lock.
type evidence struct {
	// spans are in order of start.
	spans  history.History
	writes []write
	heals  []heal
	// longestLease is the most that the election was configured to ask for.
	longestLease time.Duration
	// mixed excuses the spans without a token, which are client-go's.
	mixed bool
}

func (e evidence) violations() []error {
	var found []error
	judged := slices.DeleteFunc(slices.Clone(e.spans), func(s history.Span) bool { return e.mixed && s.Token == 0 })
	if joined, ok := judged.Check().(interface{ Unwrap() []error }); ok {
		found = joined.Unwrap()
	}
	return append(append(found, e.staleWrites()...), e.lateLeaders()...)
}

// staleWrites orders terms by when they began, and so doesn't rely on the tokens
// that it judges. It names each term once.
func (e evidence) staleWrites() (found []error) {
	var newest write
	named := map[time.Duration]bool{}
	for _, w := range e.writes {
		switch {
		case !w.accepted || named[w.began]:
		case w.began >= newest.began:
			newest = w
		default:
			named[w.began] = true
			found = append(found, fmt.Errorf("%w: from %s (term of %.4fs, token %d) after one from %s (term of %.4fs, token %d)",
				errStaleWrite, w.worker, w.began.Seconds(), w.token, newest.worker, newest.began.Seconds(), newest.token))
		}
	}
	return found
}

func (e evidence) lateLeaders() (found []error) {
	bound := recoveryBound(e.longestLease)
	for _, h := range e.heals {
		if span, ok := h.recovery(e.spans, e.longestLease); !ok || span.Start > h.steady+bound {
			found = append(found, fmt.Errorf("%w: the servers answered from %.4fs on, and no term began within %s",
				errNoLeader, h.steady.Seconds(), bound))
		}
	}
	return found
}
