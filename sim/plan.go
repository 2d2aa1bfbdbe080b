package sim

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/sim/internal/plan"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// PlanOptions describe the application beyond its releases.
type PlanOptions struct {
	// ReleaseOnCancel says that the releases on client-go set that option.
	ReleaseOnCancel bool
}

// Migration is the judgement of a series of releases.
type Migration struct {
	Releases []string `json:"releases"`
	// Safe is set if every move is.
	Safe  bool   `json:"safe"`
	Moves []Move `json:"moves"`
	// Sequence is a shortest series of safe moves from the first release to the
	// last, or empty. If the given ones allow none, it has one release more.
	Sequence []string `json:"sequence"`
}

// Move is the rollout of one release over another.
type Move struct {
	// From and To are positions in Releases.
	From int `json:"from"`
	To   int `json:"to"`
	// Kind is "upgrade", "skip" or "rollback".
	Kind string `json:"kind"`
	// Unsafe shows two leaders that the move is to blame for, and is nil if it is safe.
	Unsafe *Example `json:"unsafe"`
	// Step is what has to be done by hand once the rollout has finished, if anything.
	Step string `json:"step,omitempty"`
	// Flaws show two leaders that come from client-go itself.
	Flaws []Example `json:"flaws"`
}

// Example is a scenario that gives two leaders.
type Example struct {
	// Cause and Explanation are as in Overlap.
	Cause       string    `json:"cause"`
	Explanation string    `json:"explanation"`
	Scenario    *Scenario `json:"scenario"`
}

// Limits on a plan.
const (
	maxReleases        = 12
	maxPeriodsPerLease = 1000
)

// Plan judges every move between the releases, which are given in the order in
// which they ship, each as IMPL[+gate|+shards=N]:LOCKS[@15s/10s/2s[/MAX]].
func Plan(ctx context.Context, releases []string, options PlanOptions) (*Migration, error) {
	parsed, err := parseReleases(releases)
	if err != nil {
		return nil, err
	}
	judge := plan.Judge(options)
	m := &Migration{Releases: mapped(parsed, spec.Release.String)}
	if m.Moves, err = judgeMoves(ctx, judge, parsed); err != nil {
		return nil, err
	}
	m.Safe = !slices.ContainsFunc(m.Moves, func(move Move) bool { return move.Unsafe != nil })
	if m.Sequence = m.shortestSequence(); len(m.Sequence) == 0 {
		m.Sequence, err = bridged(ctx, judge, parsed[0], parsed[len(parsed)-1])
	}
	return m, err
}

func parseReleases(texts []string) ([]spec.Release, error) {
	if len(texts) < 2 || len(texts) > maxReleases {
		return nil, fmt.Errorf("a plan takes 2 to %d releases, not %d; write them like client-go:configmaps leasehold:configmapsleases", maxReleases, len(texts))
	}
	releases, pointers := make([]spec.Release, len(texts)), make([]*spec.Release, len(texts))
	lease, retry := time.Duration(0), spec.MaxLeaseDuration
	for i, text := range texts {
		var err error
		if releases[i], err = spec.ParseRelease(text); err != nil {
			return nil, err
		}
		pointers[i], lease, retry = &releases[i], max(lease, releases[i].LeaseDuration), min(retry, releases[i].RetryPeriod)
	}
	if max(lease, 5*time.Second) > maxPeriodsPerLease*retry {
		return nil, fmt.Errorf("the longest LeaseDuration (%s, counted as 5s at least) is over %d times the shortest RetryPeriod (%s), which is too much to simulate; bring them closer",
			lease, maxPeriodsPerLease, retry)
	}
	return releases, spec.UnifyLocks(pointers)
}

func judgeMoves(ctx context.Context, judge plan.Judge, releases []spec.Release) ([]Move, error) {
	var moves []Move
	for from := range releases {
		for to := range releases {
			switch {
			case to < from:
				moves = append(moves, Move{From: from, To: to, Kind: "rollback"})
			case to == from+1:
				moves = append(moves, Move{From: from, To: to, Kind: "upgrade"})
			case to > from:
				moves = append(moves, Move{From: from, To: to, Kind: "skip"})
			}
		}
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range moves {
		move := &moves[i]
		workers.Go(func() error {
			judgement, err := judge.Move(ctx, releases[move.From], releases[move.To])
			example := func(f plan.Finding) Example {
				name := fmt.Sprintf("%d-to-%d-%s", move.From+1, move.To+1, f.Cause)
				return Example{string(f.Cause), f.Cause.Explain(), &Scenario{name, f.Scenario}}
			}
			move.Step = judgement.Step
			if move.Flaws = mapped(judgement.Flaws, example); judgement.Unsafe != nil {
				move.Unsafe = new(example(*judgement.Unsafe))
			}
			return err
		})
	}
	return moves, workers.Wait()
}

// shortestSequence only moves forward.
func (m *Migration) shortestSequence() []string {
	best := make([][]string, len(m.Releases))
	best[0] = m.Releases[:1]
	for _, move := range m.Moves {
		way := best[move.From]
		if move.Unsafe == nil && move.To > move.From && way != nil && (best[move.To] == nil || len(way)+1 < len(best[move.To])) {
			best[move.To] = append(slices.Clone(way), m.Releases[move.To])
		}
	}
	return best[len(best)-1]
}

// bridged tries a release of leasehold between the two that holds the locks of
// both, with the timings of either.
func bridged(ctx context.Context, judge plan.Judge, first, last spec.Release) ([]string, error) {
	bridge := spec.Release{Locks: slices.Clone(first.Locks)}
	for _, lock := range last.Locks {
		if !slices.Contains(bridge.Locks, lock) {
			bridge.Locks = append(bridge.Locks, lock)
		}
	}
	for _, model := range []spec.Release{first, last} {
		bridge.Timings = model.Timings
		in, err := judge.Move(ctx, first, bridge)
		if err != nil {
			return nil, err
		}
		out, err := judge.Move(ctx, bridge, last)
		if err != nil {
			return nil, err
		}
		if in.Unsafe == nil && out.Unsafe == nil && len(bridge.Locks) <= spec.MaxMembers {
			return []string{first.String(), bridge.String(), last.String()}, nil
		}
	}
	return []string{}, nil
}
