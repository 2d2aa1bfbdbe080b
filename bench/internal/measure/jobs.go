package measure

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// jobs runs measurements side by side, and counts them for the progress report.
type jobs struct {
	rig   *Rig
	group *errgroup.Group
	outer context.Context
	ctx   context.Context
}

func (r *Rig) jobs(ctx context.Context) *jobs {
	j := &jobs{rig: r, outer: ctx}
	j.group, j.ctx = errgroup.WithContext(ctx)
	return j
}

func (j *jobs) start(c Contender, job func(context.Context) error) {
	j.rig.Total.Add(1)
	j.group.Go(func() error {
		defer j.rig.Done.Add(1)
		if err := job(j.ctx); err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
		return nil
	})
}

// wait also fails after an interruption, which cuts pauses short and so spoils the figures.
func (j *jobs) wait() error {
	err := j.group.Wait()
	if j.outer.Err() != nil {
		return context.Cause(j.outer)
	}
	return err
}
