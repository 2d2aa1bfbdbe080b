package explore

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// rerolls is how many seeds a simpler scenario gets to fail with. Any change
// moves all later draws, so one seed would seldom do.
const rerolls = 24

type shrinker struct {
	ctx  context.Context
	rule judge.Rule
	best *spec.Scenario
	// violation is that of best.
	violation judge.Violation
}

// Shrink simplifies a failed scenario for as long as it breaks the same rule.
func Shrink(ctx context.Context, failed *judge.Report) (*spec.Scenario, judge.Violation) {
	s := &shrinker{ctx: ctx, rule: failed.Violations[0].Rule, best: failed.Scenario, violation: failed.Violations[0]}
	s.try(func(c *spec.Scenario) {
		slices.SortStableFunc(c.Events, func(a, b spec.Event) int { return cmp.Compare(a.At, b.At) })
	})
	for last := (*spec.Scenario)(nil); last != s.best && ctx.Err() == nil; {
		last = s.best
		s.dropParts()
		s.simplifyGroups()
		s.simplifyEvents()
	}
	s.try(func(c *spec.Scenario) {
		c.Duration = min(c.Duration, (s.violation.At + c.Groups[0].Release.LeaseDuration).Truncate(time.Second))
	})
	s.best = s.best.Clone()
	s.best.About = s.violation.Text
	return s.best, s.violation
}

// try keeps a change if the scenario is still a valid file that fails.
func (s *shrinker) try(change func(*spec.Scenario)) {
	c := s.best.Clone()
	if change(c); reflect.DeepEqual(c, s.best) || c.Clone().Settle() != nil {
		return
	}
	for reroll := range uint64(rerolls) {
		if reroll > 0 {
			c.Seed = reroll
		}
		report, _ := engine.Run(s.ctx, c, engine.Options{})
		if s.ctx.Err() == nil && len(report.Violations) > 0 && report.Violations[0].Rule == s.rule {
			s.best, s.violation = c, report.Violations[0]
			return
		}
	}
}

func (s *shrinker) dropParts() {
	for i := range slices.Backward(s.best.Events) {
		s.try(func(c *spec.Scenario) { c.Events = slices.Delete(c.Events, i, i+1) })
	}
	for i := range slices.Backward(s.best.Groups) {
		s.try(func(c *spec.Scenario) { c.Groups = slices.Delete(c.Groups, i, i+1) })
	}
	s.try(func(c *spec.Scenario) { c.Latency = spec.Healthy })
	// One timing for all, since clocks that drift within one margin may exceed another.
	s.try(func(c *spec.Scenario) {
		if !slices.ContainsFunc(c.Events, func(e spec.Event) bool { return e.Do == spec.ClockDrift }) {
			for _, r := range c.Releases() {
				r.Timings = timing.Default
			}
		}
	})
	for _, lock := range s.best.Locks() {
		s.try(func(c *spec.Scenario) {
			if len(c.Locks()) > 1 {
				for _, r := range c.Releases() {
					r.Locks = []spec.Lock{lock}
				}
			}
		})
	}
}

func (s *shrinker) simplifyGroups() {
	for i := range s.best.Groups {
		for _, change := range []func(*spec.Group){
			func(g *spec.Group) { g.Replicas = max(g.Replicas-1, 1) },
			func(g *spec.Group) { g.Identity = "" },
			func(g *spec.Group) { g.Stateful = false },
			func(g *spec.Group) { g.SameHost = false },
			func(g *spec.Group) { g.Priority = 0 },
			func(g *spec.Group) { g.NoRequests = false },
			func(g *spec.Group) { g.Drain = 0 },
			func(g *spec.Group) { g.Start = 0 },
			func(g *spec.Group) { round(&g.Start); round(&g.Drain) },
		} {
			s.try(func(c *spec.Scenario) { change(&c.Groups[i]) })
		}
	}
}

func (s *shrinker) simplifyEvents() {
	for i := range s.best.Events {
		for _, change := range []func(*spec.Event){
			func(e *spec.Event) { e.Share = 0 },
			func(e *spec.Event) { e.Part = spec.AllRecords },
			func(e *spec.Event) { e.Lock = spec.Lock{} },
			func(e *spec.Event) { e.Latency.P99 = e.Latency.P50 },
			func(e *spec.Event) { round(&e.At) },
			func(e *spec.Event) { round(&e.For) },
			func(e *spec.Event) { round(&e.By) },
			func(e *spec.Event) { round(&e.Latency.P50); round(&e.Latency.P99) },
		} {
			s.try(func(c *spec.Scenario) { change(&c.Events[i]) })
		}
	}
}

// round never reaches zero, which has a meaning of its own.
func round(d *time.Duration) {
	if rounded := d.Round(time.Second); rounded != 0 {
		*d = rounded
	}
}
