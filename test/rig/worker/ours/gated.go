package ours

import (
	"context"
	"errors"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func campaignGated(ctx context.Context, c *worker.Candidate, lock election.Lock) error {
	for ctx.Err() == nil {
		// A service exits when its gated work is stopped, so nothing is carried over to its next campaign.
		elector, err := newElector(c, lock)
		if err != nil {
			return err
		}
		gate := election.NewGate()
		err = elector.RunGated(ctx, gate, func(ctx context.Context) error {
			if c.MaxLeaseDuration != 0 {
				go reportStretching(ctx, c, elector)
			}
			c.WorkBehind(ctx, func(ctx context.Context, step func(worker.Term)) error {
				return gate.Do(ctx, func(_ context.Context, term *election.Term) error {
					step(workerTerm(term))
					return nil
				})
			})
			return nil
		})
		if overran := errors.Is(err, election.ErrOverrun); overran && !c.Crowded || !overran && !errors.Is(err, election.ErrLost) {
			return err
		}
		c.Restarted()
	}
	return nil
}

func reportStretching(ctx context.Context, c *worker.Candidate, elector *election.Elector) {
	for lease := c.LeaseDuration; ctx.Err() == nil; time.Sleep(c.RetryPeriod) {
		if status := elector.Status(); status.State == election.Leading && status.LeaseDuration != lease {
			lease = status.LeaseDuration
			c.Stretched(lease)
		}
	}
}
