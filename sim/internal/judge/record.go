package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Join adds a process that has just started.
func (r *Report) Join(c *Candidate) {
	c.To, c.sights = Never, make([]sight, len(c.Locks))
	r.Candidates = append(r.Candidates, c)
}

// Drifts notes the rate by which the candidate's clock is now off.
func (c *Candidate) Drifts(rate float64) {
	c.Slowest, c.Fastest = min(c.Slowest, rate), max(c.Fastest, rate)
}

// Open starts a claim.
func (c *Candidate) Open(now time.Duration) *Claim {
	claim := &Claim{By: c, Opened: now}
	for i := range c.sights {
		claim.knownToken = max(claim.knownToken, c.sights[i].token)
	}
	return claim
}

// Changed notes a state that the lock has come into, by whatever means.
func (l *Lock) Changed(now time.Duration, seen *driver.Observation) {
	l.forGood = seen.Duration > spec.MaxDuration
	if seen.Holder != "" && seen.Holder == l.stored {
		return
	}
	l.stored = seen.Holder
	span := Span{From: now, State: seen.State, Holder: seen.Identity()}
	if n := len(l.Spans); n == 0 || l.Spans[n-1].State != span.State || l.Spans[n-1].Holder != span.Holder {
		l.Spans = append(l.Spans, span)
	}
}

// Held notes that a write of the claim acquired or renewed the lock.
func (l *Lock) Held(now time.Duration, claim *Claim, was driver.State, unchecked bool) {
	if l.holder != claim {
		take := Take{
			Lock: l, At: now, Was: was, Quiet: now - l.changedAt,
			From: l.lastHolder, FreedBy: l.freedBy, Unchecked: unchecked, first: now,
		}
		if earlier := claim.take(l); earlier == nil {
			claim.Takes = append(claim.Takes, take)
		} else if take.From != claim {
			take.first, take.Unchecked = earlier.first, unchecked || earlier.Unchecked
			*earlier = take
		}
		l.noteTaker(claim.By)
		l.holder, l.lastHolder, l.freedBy = claim, claim, nil
	}
	l.changedAt = now
}

// Freed notes that a write of the claim released the lock.
func (l *Lock) Freed(now time.Duration, claim *Claim) {
	l.holder, l.freedBy, l.changedAt = nil, claim, now
}

func (c *Claim) take(l *Lock) *Take {
	for i := range c.Takes {
		if c.Takes[i].Lock == l {
			return &c.Takes[i]
		}
	}
	return nil
}

// Begin notes that work starts under the claim, and may go on until the given time.
func (r *Report) Begin(now, until time.Duration, claim *Claim, token uint64) *Term {
	term := &Term{Claim: claim, Token: token, From: now, To: until}
	job := claim.By.Job
	job.working = slices.DeleteFunc(job.working, func(t *Term) bool { return t.To <= now })
	for _, other := range job.working {
		if count := claim.By.Release.Shards; count == 0 || count != other.By.Release.Shards {
			r.overlap(other, term)
		}
	}
	job.working, r.Terms = append(job.working, term), append(r.Terms, term)
	if claim.By.Native() && claim.By.Release.Shards == 0 {
		r.checkEligible(term)
		r.checkToken(term)
		r.checkTokenAfter(job.shards.highest, term)
	}
	return term
}

// Stop ends the term, unless it has run out already.
func (t *Term) Stop(now time.Duration, why string, lost bool) {
	t.To, t.Why, t.Lost = min(t.To, now), why, lost
	if lost {
		t.By.Job.Losses++
	}
}

func (r *Report) overlap(first, second *Term) {
	o := &Overlap{First: first, Second: second}
	if first.By.Release.Shards+second.By.Release.Shards == 0 {
		o.Cause = causeOf(first, second)
	} else {
		o.Cause = r.causeInGroup(first, second)
	}
	if o.Cause == Unexplained {
		r.Violate(OneLeader, second.From, fmt.Sprintf("%s began a term%s while that of %s was valid", second.By.Pod, second.On(), first.By.Pod))
	}
	if len(r.Overlaps) < maxListed {
		r.Overlaps = append(r.Overlaps, o)
	}
}

// Violate notes a breach.
func (r *Report) Violate(rule Rule, at time.Duration, text string) {
	if len(r.Violations) < maxListed {
		r.Violations = append(r.Violations, Violation{rule, at, text})
	}
}

// checkToken forgives a low token only if the store lost the higher one and the
// candidate had never been shown it.
func (r *Report) checkToken(term *Term) {
	for _, l := range term.By.Locks {
		last := l.newest
		if last != nil && term.Token <= last.Token &&
			(term.knownToken >= term.Token || !l.forgotSince(min(last.Opened, term.Opened))) {
			r.Violate(TokenOrder, term.From, fmt.Sprintf("%s began a term with token %d after %s had token %d",
				term.By.Pod, term.Token, last.By.Pod, last.Token))
			return
		}
		l.newest = term
	}
}
