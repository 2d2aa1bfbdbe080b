package sim

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/render"
)

// Seconds is a duration, or a time since the start, that JSON shows in seconds.
type Seconds time.Duration

func (s Seconds) String() string { return judge.Stamp(time.Duration(s)) }

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s)/float64(time.Second), 'f', -1, 64), nil
}

// Result is what happened in one run.
type Result struct {
	Scenario string `json:"scenario"`
	Seed     uint64 `json:"seed,string"`
	// OK is set if there is no overlap and no violation.
	OK       bool    `json:"ok"`
	Verdict  string  `json:"verdict"`
	Duration Seconds `json:"duration"`
	Jobs     []Job   `json:"jobs"`
	Terms    []Term  `json:"terms"`
	// Overlaps and Violations list the first thousand.
	Overlaps   []Overlap   `json:"overlaps"`
	Violations []Violation `json:"violations"`

	report *judge.Report
}

// Job holds the totals for work that only one pod may do at a time.
type Job struct {
	Name string `json:"name"`
	// Led and Shared are the times with at least one and at least two workers.
	Led    Seconds `json:"led"`
	Shared Seconds `json:"shared"`
	// LongestGap is the longest time without a worker, after the first began.
	LongestGap Seconds `json:"longestGap"`
	// Losses counts terms that ended against their holder's will, and Restarts
	// the processes that were started again in the same pod.
	Losses   int `json:"losses"`
	Restarts int `json:"restarts"`
	Requests int `json:"requests"`
	// Shards is nil unless a group of shards worked. The figures above then count a
	// replica as a worker while it has any shard.
	Shards *Shards `json:"shards,omitempty"`
}

// Shards holds the totals for a group of shards.
type Shards struct {
	Count int `json:"count"`
	// Fewest and Most are what the replicas own at the end.
	Fewest int `json:"fewest"`
	Most   int `json:"most"`
	// Moves counts the times that a shard went to another process.
	Moves int `json:"moves"`
	// LongestGap is the longest time between two terms of a shard, and
	// LongestHandover that of the shards that were given away.
	LongestGap      Seconds `json:"longestGap"`
	LongestHandover Seconds `json:"longestHandover"`
}

func shards(s judge.Spread) *Shards {
	if s.Count == 0 {
		return nil
	}
	return &Shards{s.Count, s.Fewest, s.Most, s.Moves, Seconds(s.LongestGap), Seconds(s.LongestHandover)}
}

// Term is an unbroken stretch of work.
type Term struct {
	Pod     string  `json:"pod"`
	Release string  `json:"release"`
	From    Seconds `json:"from"`
	To      Seconds `json:"to"`
	// Token is zero under client-go.
	Token  uint64 `json:"token,string"`
	Ending string `json:"ending"`
}

// Overlap is a time in which two pods did the same job.
type Overlap struct {
	Pods [2]string `json:"pods"`
	From Seconds   `json:"from"`
	To   Seconds   `json:"to"`
	// Cause is a fixed word, such as "separate-locks", and Explanation a sentence.
	Cause       string `json:"cause"`
	Explanation string `json:"explanation"`
	// Story holds the few events that led to it.
	Story []Step `json:"story"`
}

// Step is one event in the story of an overlap.
type Step struct {
	At   Seconds `json:"at"`
	Text string  `json:"text"`
}

// Violation is a breach of "one-leader", "token-order", "recovery", "balance" or "progress".
type Violation struct {
	Rule string  `json:"rule"`
	At   Seconds `json:"at"`
	Text string  `json:"text"`
}

// Run plays the scenario. It fails only if ctx ends, or if the run turns out to
// need too much time or memory.
func (s *Scenario) Run(ctx context.Context) (*Result, error) { return s.run(ctx, nil) }

// Trace is Run, and writes a line to w for every request and reply.
func (s *Scenario) Trace(ctx context.Context, w io.Writer) (*Result, error) {
	buffered := bufio.NewWriter(w)
	result, err := s.run(ctx, buffered)
	return result, errors.Join(err, buffered.Flush())
}

func (s *Scenario) run(ctx context.Context, trace io.Writer) (*Result, error) {
	r, err := engine.Run(ctx, s.spec, engine.Options{Notes: true, Trace: trace})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return &Result{
		Scenario: s.name, Seed: s.spec.Seed, Duration: Seconds(r.End), report: r,
		OK: len(r.Overlaps)+len(r.Violations) == 0, Verdict: render.Verdict(r),
		Jobs: mapped(r.Jobs, func(j *judge.Job) Job {
			return Job{j.Name, Seconds(j.Led), Seconds(j.Shared), Seconds(j.LongestGap), j.Losses, j.Restarts, j.Requests, shards(j.Spread)}
		}),
		Terms: mapped(r.Terms, func(t *judge.Term) Term {
			return Term{t.By.Pod, t.By.Release.String(), Seconds(t.From), Seconds(t.To), t.Token, t.Ending()}
		}),
		Overlaps: mapped(r.Overlaps, func(o *judge.Overlap) Overlap {
			story := mapped(r.Story(o), func(step judge.Step) Step { return Step{Seconds(step.At), step.Text} })
			return Overlap{[2]string{o.First.By.Pod, o.Second.By.Pod}, Seconds(o.From()), Seconds(o.To()), string(o.Cause), o.Cause.Explain(), story}
		}),
		Violations: mapped(r.Violations, violation),
	}, nil
}

func violation(v judge.Violation) Violation { return Violation{string(v.Rule), Seconds(v.At), v.Text} }

// mapped never returns nil, so that JSON always has a list.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// WriteText writes the verdict, a timeline and the story of each kind of overlap,
// for a terminal of so many columns.
func (r *Result) WriteText(w io.Writer, columns int) error {
	_, err := w.Write(render.Text(r.report, r.Scenario, columns))
	return err
}

// WriteHTML writes the same as one self-contained page, with details on hover.
func (r *Result) WriteHTML(w io.Writer) error { return render.HTML(w, r.report, r.Scenario) }
