// Package plan judges whether one release can give way to another.
package plan

import (
	"context"
	"slices"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Finding is a scenario that gives two leaders.
type Finding struct {
	Cause    judge.Cause
	Scenario *spec.Scenario
}

// Judgement is about one move.
type Judgement struct {
	// Unsafe is the overlap that the move causes, or nil.
	Unsafe *Finding
	// Flaws are client-go's own, one for each cause.
	Flaws []Finding
	// Step is what has to be done by hand once the rollout has finished, if anything.
	Step string
}

// Judge tries moves.
type Judge struct {
	// ReleaseOnCancel is set for every release of client-go.
	ReleaseOnCancel bool
}

const (
	seeds, standbys = 8, 3
	// A standby that waits too little gives two leaders only if its reads fall just
	// right. Where that can happen at all, it is given many more chances.
	suspectSeeds, suspectStandbys = 300, 20
	// controlSeeds are tried before an overlap is said not to happen without the move.
	controlSeeds = 50
)

// Move judges going from one release to another.
func (j Judge) Move(ctx context.Context, from, to spec.Release) (Judgement, error) {
	var result Judgement
	if leavesATable(from, to) {
		result.Step = "Nobody leads until you delete the group's record. Do that once its last replica has gone."
	}
	for _, t := range trials(from, to) {
		if err := j.try(ctx, &result, t, from, to, seeds); err != nil || result.Unsafe != nil {
			return result, err
		}
	}
	var err error
	if mayOust(from, to) {
		err = j.try(ctx, &result, stalled(longestCutOff(to), true, suspectStandbys), from, to, suspectSeeds)
	} else if mayOust(to, from) {
		err = j.try(ctx, &result, stalled(longestCutOff(from), false, suspectStandbys), from, to, suspectSeeds)
	}
	return result, err
}

// mayOust reports whether the standby's wait is shorter than the time for which
// the leader works on after it is cut off.
func mayOust(standby, leader spec.Release) bool {
	worksOn := leader.RenewDeadline + leader.RetryPeriod
	if leader.ClientGo == 0 {
		worksOn = leader.Stretched(leader.LongestLease()).Window()
	}
	// A multi-lock goes by its ConfigMap's duration, which the leader may never write.
	waitsItsOwn := standby.ClientGo < clientgo.RecordDurationSince || len(standby.Locks) > 1
	return standby.ClientGo != 0 && waitsItsOwn && standby.LeaseDuration < worksOn
}

func (j Judge) try(ctx context.Context, result *Judgement, t trial, from, to spec.Release, seeds uint64) error {
	found, err := j.search(ctx, t(from, to), seeds)
	for _, f := range found {
		decides := f.Cause == judge.SeparateLocks || f.Cause == judge.IgnoredStretch || f.Cause == judge.IgnoredTable || f.Cause == judge.Unguarded || f.Cause == judge.Unexplained
		if f.Cause == judge.ShortWait {
			if decides, err = j.needsBoth(ctx, t, from, to); err != nil {
				return err
			}
		}
		if decides {
			result.Unsafe = &f
			return nil
		}
		if !slices.ContainsFunc(result.Flaws, func(known Finding) bool { return known.Cause == f.Cause }) {
			result.Flaws = append(result.Flaws, f)
		}
	}
	return err
}

// needsBoth reports whether the trial is harmless to each release alone.
func (j Judge) needsBoth(ctx context.Context, t trial, from, to spec.Release) (bool, error) {
	for _, alone := range []spec.Release{from, to} {
		if found, err := j.search(ctx, t(alone, alone), controlSeeds); err != nil || len(found) > 0 {
			return false, err
		}
	}
	return true, nil
}

// search returns the first seed for each cause. It stops at one that may decide.
func (j Judge) search(ctx context.Context, s *spec.Scenario, seeds uint64) (found []Finding, err error) {
	for i := range s.Groups {
		s.Groups[i].ReleaseOnCancel = j.ReleaseOnCancel
	}
	for seed := range seeds {
		s = s.Clone()
		s.Seed = seed + 1
		report, err := engine.Run(ctx, s, engine.Options{})
		if err != nil {
			return nil, err
		}
		for _, o := range report.Overlaps {
			if !slices.ContainsFunc(found, func(f Finding) bool { return f.Cause == o.Cause }) {
				found = append(found, Finding{o.Cause, s})
			}
			if o.Cause == judge.SeparateLocks || o.Cause == judge.IgnoredStretch || o.Cause == judge.IgnoredTable || o.Cause == judge.Unguarded || o.Cause == judge.ShortWait {
				return found, nil
			}
		}
	}
	return found, nil
}
