// Package chaos runs elections of real processes on real servers under a seeded
// schedule of faults, and judges them from outside. docs/chaos.md describes it.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
)

// patience is generous because it only delays the report of a failure.
const patience = 2 * time.Minute

// Options configure [Run]. It goes on until it has reached both Duration and Faults.
type Options struct {
	Seed     uint64
	Duration time.Duration
	Faults   int
	// Progress gets a line for each round.
	Progress io.Writer
}

// Replay returns the command that plays the same schedule.
func (o Options) Replay() string {
	return fmt.Sprintf("make chaos ARGS='-seed %d -duration %s -faults %d'", o.Seed, o.Duration, o.Faults)
}

type run struct {
	Options
	servers  servers
	contests []*contest
	heals    []heal
	report   Report
}

// Run returns an error if it could not carry out the schedule. The report then
// covers the rounds that it did.
func Run(ctx context.Context, options Options) (*Report, error) {
	r := &run{Options: options, contests: newContests()}
	r.report = Report{Seed: options.Seed, faults: map[kind]int{}, elections: make([]outcome, len(r.contests))}
	defer r.servers.close()
	err := r.prepare()
	if err == nil {
		err = r.play(ctx)
	}
	for i, c := range r.contests {
		c.close()
		r.report.elections[i].fill(c, r.heals)
	}
	return &r.report, err
}

func (r *run) prepare() error {
	for _, program := range mixed {
		if _, err := program.Build(); err != nil {
			return err
		}
	}
	if _, err := buildCommand(); err != nil {
		return err
	}
	if err := r.servers.start(); err != nil {
		return err
	}
	for _, c := range r.contests {
		if err := c.connect(&r.servers); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) play(ctx context.Context) error {
	start := history.Now()
	if err := r.everywhere(ctx, (*contest).open); err != nil {
		return err
	}
	for i, c := range r.contests {
		r.report.elections[i].start = c.weighSurvivor()
	}
	for rounds := newSchedule(r.Seed); r.report.elapsed < r.Duration || r.report.total() < r.Faults; {
		if err := r.round(ctx, rounds.round()); err != nil {
			return err
		}
		r.report.elapsed = history.Now() - start
	}
	// Requests that a fault left hanging are given up within the longest lease.
	proc.Sleep(ctx, maxLease+lease/2)
	for i, c := range r.contests {
		r.report.elections[i].end = c.weighSurvivor()
	}
	return nil
}

func (r *run) round(ctx context.Context, faults []fault) error {
	fmt.Fprintf(r.Progress, "%s (%.1fs) round %d: %v\n", time.Now().Format("15:04:05.000"), history.Now().Seconds(), len(r.heals)+1, faults)
	var injecting errgroup.Group
	for _, f := range faults {
		injecting.Go(func() error {
			proc.Sleep(ctx, f.after)
			if f.layer == etcdLayer || f.layer == kubeLayer || f.layer == postgresLayer {
				return r.servers.suffer(ctx, f)
			}
			return r.everywhere(ctx, func(c *contest, ctx context.Context) error {
				switch f.kind {
				case deletion:
					return c.meetNewcomer(ctx, f, r.servers.delete)
				case transfer:
					return c.transfer(ctx, f, &r.servers)
				default:
					return c.suffer(ctx, f)
				}
			})
		})
		r.report.faults[f.kind]++
	}
	if err := errors.Join(injecting.Wait(), r.everywhere(ctx, (*contest).replaceExited)); err != nil {
		return err
	}
	h, err := r.servers.watchHeal(ctx, r.recovered)
	if err != nil {
		return err
	}
	r.heals = append(r.heals, h)
	r.report.rounds++
	for _, c := range r.contests {
		if _, violations := c.judge(r.heals); len(violations) > 0 && !c.control() {
			fmt.Fprintf(r.Progress, "  %s has %d violations, such as: %v\n", c.name, len(violations), violations[len(violations)-1])
		}
	}
	return nil
}

func (r *run) recovered(h heal) bool {
	for _, c := range r.contests {
		for shard := range c.leaderships() {
			if _, ok := h.recovery(c.fleet.HistoryOf(shard), c.longestLease()); !ok && !c.control() {
				return false
			}
		}
	}
	return true
}

// everywhere does the same to all elections at once.
func (r *run) everywhere(ctx context.Context, do func(*contest, context.Context) error) error {
	var group errgroup.Group
	for _, c := range r.contests {
		group.Go(func() error {
			if err := do(c, ctx); err != nil {
				return fmt.Errorf("the %s election: %w", c.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
