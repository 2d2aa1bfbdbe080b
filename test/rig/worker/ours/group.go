package ours

import (
	"context"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func joinGroup(ctx context.Context, c *worker.Candidate, lock election.Lock) error {
	group, err := shards.New(lock, c.Shards, configOf(c))
	if err != nil {
		return err
	}
	return group.Run(ctx, func(ctx context.Context, shard int, term *election.Term) error {
		c.WorkOn(ctx, shard, workerTerm(term))
		return nil
	})
}
