package sim

import (
	"context"
	"fmt"

	"github.com/leasehold/leasehold/sim/internal/explore"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Failure is a breach of leasehold's promises that Explore found.
type Failure struct {
	// Seed is the lowest that failed.
	Seed uint64 `json:"seed,string"`
	// Scenario is the smallest that was found to break the same rule, as Violation says.
	Scenario  *Scenario `json:"scenario"`
	Violation Violation `json:"violation"`
}

// Explore draws a topology, timings and faults from each of count seeds, and runs
// leasehold alone under them, on all cores. It returns nil if all is well.
// progress, if not nil, is called once for each seed, from any goroutine.
func Explore(ctx context.Context, first, count uint64, progress func()) (*Failure, error) {
	return search(ctx, explore.Draw, first, count, progress)
}

// ExploreShards is Explore for groups of shards.
func ExploreShards(ctx context.Context, first, count uint64, progress func()) (*Failure, error) {
	return search(ctx, explore.DrawShards, first, count, progress)
}

func search(ctx context.Context, draw func(uint64) *spec.Scenario, first, count uint64, progress func()) (*Failure, error) {
	if progress == nil {
		progress = func() {}
	}
	failed, err := explore.Search(ctx, draw, first, count, progress)
	if failed == nil || err != nil {
		return nil, err
	}
	small, broken := explore.Shrink(ctx, failed)
	seed := failed.Scenario.Seed
	return &Failure{seed, &Scenario{fmt.Sprint("seed-", seed), small}, violation(broken)}, nil
}
