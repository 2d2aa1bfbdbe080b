package judge

import (
	"fmt"
	"slices"
	"time"
)

// Close ends the history. No fault was at work after calm, which may be Never.
func (r *Report) Close(end, calm time.Duration) {
	r.End, r.Calm = end, calm
	for _, c := range r.Candidates {
		c.To = min(c.To, end)
	}
	tallies := make(map[*Job]*tally, len(r.Jobs))
	for _, job := range r.Jobs {
		tallies[job] = &tally{job: job, leaderDue: r.leaderDue(job, calm), stalledAt: Never}
	}
	for _, term := range r.Terms {
		term.To = min(term.To, end)
		tallies[term.By.Job].add(term)
		r.checkPriority(term)
	}
	for _, job := range r.Jobs {
		t := tallies[job]
		if t.gapUntil(end); t.stalledAt != Never {
			r.Violate(Recovery, t.stalledAt, fmt.Sprintf("nobody worked at %s, though the last fault was over at %s", Stamp(t.stalledAt), Stamp(calm)))
		}
		if len(job.ShardTerms) > 0 {
			r.closeShards(job, t.leaderDue)
		}
	}
	r.Overlaps = slices.DeleteFunc(r.Overlaps, func(o *Overlap) bool { return o.To() <= o.From() && o.Cause != Unexplained })
}

// RecoveryTime is how long an election may go without a leader once faults have
// stopped. It covers a request that hangs, a claim that is given up, standing
// back and a full wait, one after the other.
func RecoveryTime(longestLease time.Duration) time.Duration { return 5*longestLease + 5*time.Second }

// leaderDue is the time from which the job must have a worker.
func (r *Report) leaderDue(job *Job, calm time.Duration) time.Duration {
	var longest time.Duration
	anyoneLeft := false
	for _, c := range r.Candidates {
		if c.Job == job {
			longest, anyoneLeft = max(longest, c.Release.LongestLease()), anyoneLeft || c.Exit == "" && !c.LockedOut()
		}
	}
	if calm == Never || !anyoneLeft {
		return Never
	}
	return calm + RecoveryTime(longest)
}

// tally adds up a job's terms, in the order of their starts.
type tally struct {
	job *Job
	// ledUntil and sharedUntil are how far one term, and two, have been counted.
	ledUntil, sharedUntil time.Duration
	leaderDue, stalledAt  time.Duration
}

func (t *tally) add(term *Term) {
	t.gapUntil(term.From)
	t.job.Terms++
	shared := min(term.To, t.ledUntil)
	t.job.Shared += max(shared-max(term.From, t.sharedUntil), 0)
	t.job.Led += max(term.To-max(term.From, t.ledUntil), 0)
	t.ledUntil, t.sharedUntil = max(t.ledUntil, term.To), max(t.sharedUntil, shared)
}

func (t *tally) gapUntil(end time.Duration) {
	if end <= t.ledUntil {
		return
	}
	if t.job.Terms > 0 {
		t.job.LongestGap = max(t.job.LongestGap, end-t.ledUntil)
	}
	if end > t.leaderDue {
		t.stalledAt = min(t.stalledAt, max(t.ledUntil, t.leaderDue))
	}
}

// Stamp writes a time or a duration with as many digits as people need.
func Stamp(d time.Duration) string {
	switch {
	case d >= time.Hour:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(10 * time.Millisecond).String()
	case d >= time.Millisecond:
		return d.Round(time.Millisecond).String()
	}
	return d.String()
}
