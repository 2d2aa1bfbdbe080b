// Package engine runs a scenario: one queue of events on one virtual clock.
package engine

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

const never = judge.Never

// Options say what to keep of a run, and when to cut it short.
type Options struct {
	// Notes keeps the faults, for timelines and explanations.
	Notes bool
	// Trace, if set, gets a line for every request, reply and notice.
	Trace io.Writer
	// Enough, if set, is asked whenever a term begins or is lost.
	Enough func(*judge.Report) bool
}

type world struct {
	Options
	scenario *spec.Scenario
	report   *judge.Report
	random   *rand.Rand

	now   time.Duration
	queue queue
	halt  bool
	cost  cost
	// calm is when the last fault so far is over.
	calm time.Duration

	servers    []*server
	groups     []*group
	healthy    distribution
	conditions []*condition
	spareCalls []*call
	tables     tables
}

// Run plays the scenario with its seed. It fails only if ctx ends or the run grows too costly.
func Run(ctx context.Context, s *spec.Scenario, options Options) (*judge.Report, error) {
	w := &world{
		Options: options, scenario: s, report: &judge.Report{Scenario: s},
		random: rand.New(rand.NewPCG(s.Seed, 0x1ea5e401d)), healthy: newDistribution(s.Latency),
	}
	for _, lock := range s.Locks() {
		server := w.addServer(lock, lock.String())
		server.admitSessions()
		w.report.Locks = append(w.report.Locks, server.history)
	}
	// Events come first, so that a fault at 0s is in force when the pods start.
	for i := range s.Events {
		w.schedule(&s.Events[i])
	}
	for i := range s.Groups {
		w.addGroup(&s.Groups[i])
	}
	for _, release := range s.Releases() {
		if s.Latency.P99 > release.RetryPeriod {
			w.calm = never
		}
	}
	err := w.loop(ctx)
	for _, g := range w.groups {
		for _, pod := range g.pods {
			if pod.process != nil {
				pod.process.program.abandon()
			}
		}
	}
	if !w.halt {
		w.now = s.Duration
	}
	w.report.Close(w.now, w.calm)
	return w.report, err
}

func (w *world) loop(ctx context.Context) error {
	defer func() {
		if reason := recover(); reason != nil {
			w.broken(fmt.Sprint("panic: ", reason))
		}
	}()
	for !w.halt && len(w.queue.entries) > 0 && w.queue.entries[0].at < w.scenario.Duration {
		if w.report.Steps%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		next := w.queue.pop()
		w.now = next.at
		w.report.Steps++
		next.task.run()
		if err := w.charge(); err != nil {
			return err
		}
	}
	return nil
}

// broken ends a run that can't go on.
func (w *world) broken(why string) {
	w.report.Violate(judge.Progress, w.now, why)
	w.halt = true
}

func (w *world) askEnough() {
	w.halt = w.halt || w.Enough != nil && w.Enough(w.report)
}

func (w *world) at(t time.Duration, do func()) {
	if t != never {
		w.queue.push(t, taskFunc(do))
	}
}

// disturb puts off the time from which the elections must recover.
func (w *world) disturb(until time.Duration) { w.calm = max(w.calm, until) }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

func (w *world) job(name string) *judge.Job {
	if i := slices.IndexFunc(w.report.Jobs, func(j *judge.Job) bool { return j.Name == name }); i >= 0 {
		return w.report.Jobs[i]
	}
	job := &judge.Job{Name: name}
	w.report.Jobs = append(w.report.Jobs, job)
	return job
}
