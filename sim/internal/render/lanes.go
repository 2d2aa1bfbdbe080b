// Package render draws the report of a simulation, for a terminal or a browser.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
)

// lane is the history of one pod name.
type lane struct {
	pod   string
	lives []*judge.Candidate
	terms []*judge.Term
	// shards has the terms of single shards.
	shards []*judge.Term
}

// lanes returns at most limit, preferring pods that worked, and how many it left out.
func lanes(r *judge.Report, limit int) (kept []*lane, omitted int) {
	var all []*lane
	byPod := map[string]*lane{}
	for _, c := range r.Candidates {
		l := byPod[c.Pod]
		if l == nil {
			l = &lane{pod: c.Pod}
			byPod[c.Pod], all = l, append(all, l)
		}
		l.lives = append(l.lives, c)
	}
	for _, term := range r.Terms {
		byPod[term.By.Pod].terms = append(byPod[term.By.Pod].terms, term)
	}
	for _, job := range r.Jobs {
		for _, term := range job.ShardTerms {
			byPod[term.By.Pod].shards = append(byPod[term.By.Pod].shards, term)
		}
	}
	// Names are a group and a number, so among one group's the shorter comes first.
	group := func(l *lane) int { return l.lives[0].Group }
	slices.SortFunc(all, func(a, b *lane) int {
		return cmp.Or(cmp.Compare(group(a), group(b)), cmp.Compare(len(a.pod), len(b.pod)), cmp.Compare(a.pod, b.pod))
	})
	kept = slices.Clone(all)
	if len(kept) > limit {
		kept = slices.DeleteFunc(kept, func(l *lane) bool { return len(l.terms) == 0 })
		// All replicas of a group work, so the first few would show only the time before a rollout.
		for i := 0; i < limit && len(kept) > limit && r.Scenario.Sharded(); i++ {
			kept[i] = kept[i*len(kept)/limit]
		}
		kept = kept[:min(len(kept), limit)]
	}
	return kept, len(all) - len(kept)
}

// Verdict is the outcome in one line.
func Verdict(r *judge.Report) string {
	var shared time.Duration
	for _, job := range r.Jobs {
		shared += job.Shared
	}
	switch {
	case len(r.Overlaps) > 0:
		return fmt.Sprintf("TWO LEADERS for %s, first at %s", judge.Stamp(shared), judge.Stamp(r.Overlaps[0].From()))
	case len(r.Violations) > 0:
		return fmt.Sprintf("FAULT (%s): %s", r.Violations[0].Rule, r.Violations[0].Text)
	case len(r.Terms) == 0:
		return "NO LEADER: nobody ever worked"
	}
	if r.Scenario.Sharded() {
		return "ONE OWNER for each shard at a time"
	}
	return "ONE LEADER at a time"
}

func totals(r *judge.Report, job *judge.Job) string {
	text := fmt.Sprintf("led %.1f%% of the time, longest gap %s; %s, %d lost; %s",
		100*float64(job.Led)/float64(max(r.End, 1)), judge.Stamp(job.LongestGap),
		count(job.Terms, "term"), job.Losses, count(job.Restarts, "restart"))
	if s := job.Spread; s.Count > 0 {
		text = fmt.Sprintf("%s, %d to %d for each replica at the end; %s, longest handover %s, longest gap %s; a replica lost its shards %s; %s",
			count(s.Count, "shard"), s.Fewest, s.Most, count(s.Moves, "move"), judge.Stamp(s.LongestHandover), judge.Stamp(s.LongestGap),
			count(job.Losses, "time"), count(job.Restarts, "restart"))
	}
	if slices.ContainsFunc(r.Candidates, func(c *judge.Candidate) bool { return c.Job == job && c.Exit == "" && c.LockedOut() }) {
		text += "; the group's record keeps plain candidates out until it is deleted"
	}
	if job.Name != "" {
		return job.Name + ": " + text
	}
	return text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// story is an overlap in words.
type story struct {
	Title, Cause string
	Steps        []judge.Step
}

// stories tells the first overlap of each cause.
func stories(r *judge.Report) (told []story, untold int) {
	var causes []judge.Cause
	for _, o := range r.Overlaps {
		if !slices.Contains(causes, o.Cause) {
			causes = append(causes, o.Cause)
			told = append(told, story{overlapTitle(o), o.Cause.Explain(), r.Story(o)})
		}
	}
	return told, len(r.Overlaps) - len(told)
}

func overlapTitle(o *judge.Overlap) string {
	return fmt.Sprintf("%s and %s both worked%s from %s to %s", o.First.By.Pod, o.Second.By.Pod, o.Second.On(), judge.Stamp(o.From()), judge.Stamp(o.To()))
}

// ticks are round times, at most limit of them.
func ticks(end time.Duration, limit int) []time.Duration {
	step := time.Millisecond
	for _, round := range []time.Duration{
		10 * time.Millisecond, 100 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second,
		30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour,
	} {
		if step*time.Duration(limit) < end {
			step = round
		}
	}
	for step*time.Duration(limit) < end {
		step *= 2
	}
	var times []time.Duration
	for t := time.Duration(0); t < end; t += step {
		times = append(times, t)
	}
	return times
}
