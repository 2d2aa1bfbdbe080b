package judge

import (
	"slices"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

// Cause says why two worked at once.
type Cause string

// The causes.
const (
	// SeparateLocks: the two have no store in common.
	SeparateLocks Cause = "separate-locks"
	// Tampering: the lock was deleted, restored or cleared unbeknown to one of them.
	Tampering Cause = "tampering"
	// ClockRates: their clocks drifted apart by more than the stop margin covers.
	ClockRates Cause = "clock-rates"
	// Unexplained: both run leasehold, whose promise is broken.
	Unexplained Cause = "unexplained"

	// Unguarded: etcd's concurrency package found no key of leasehold's to wait for.
	Unguarded Cause = "unguarded"

	// The rest need client-go, or in the last case the concurrency package.

	// SameIdentity: it took a record with its own name for its own.
	SameIdentity Cause = "same-identity"
	// MultiLockRace: its multi-lock wrote over the Lease's holder unseen.
	MultiLockRace Cause = "multi-lock-race"
	// ShortWait: it took the lock before the holder's lease was up.
	ShortWait Cause = "short-wait"
	// IgnoredStretch: it took the lock while the holder counted on a stretched lease.
	IgnoredStretch Cause = "ignored-stretch"
	// IgnoredTable: it took the record of a group of shards, which is never renewed.
	IgnoredTable Cause = "ignored-table"
	// EarlyRelease: it released the lock while its work, or another's, went on.
	EarlyRelease Cause = "early-release"
	// Outstayed: it worked on after its lease was up.
	Outstayed Cause = "outstayed"
)

func causeOf(first, second *Term) Cause {
	shared := slices.DeleteFunc(slices.Clone(first.By.Locks), func(l *Lock) bool { return !slices.Contains(second.By.Locks, l) })
	anyLock := func(holds func(l *Lock, victim, intruder *Claim) bool) bool {
		return slices.ContainsFunc(shared, func(l *Lock) bool {
			return holds(l, first.Claim, second.Claim) || holds(l, second.Claim, first.Claim)
		})
	}
	switch {
	case len(shared) == 0:
		return SeparateLocks
	// One member that was left alone should have been enough.
	case !slices.ContainsFunc(shared, func(l *Lock) bool {
		return !unaware(l, first.Claim, second.Claim) && !unaware(l, second.Claim, first.Claim)
	}):
		return Tampering
	case anyLock(overtook):
		return Unguarded
	case first.By.Release.Concurrency || second.By.Release.Concurrency:
		return Outstayed
	case anyLock(raced):
		return MultiLockRace
	case !first.By.Native() && !second.By.Native() && first.By.Identity == second.By.Identity:
		return SameIdentity
	case anyLock(freedEarly):
		return EarlyRelease
	case anyLock(ignoredStretch):
		return IgnoredStretch
	case anyLock(waitedShort):
		return ShortWait
	case drifted(first.By, second.By):
		return ClockRates
	case first.By.Native() && second.By.Native():
		return Unexplained
	}
	return Outstayed
}

func drifted(victim, intruder *Candidate) bool {
	t := victim.Release.Timings
	return (1+victim.Slowest)/(1+intruder.Fastest) < 1-float64(t.StopMargin())/float64(t.LeaseDuration)
}

// overtook reports whether a session came first after leasehold had taken the lock.
func overtook(l *Lock, victim, intruder *Claim) bool {
	earlier, later := victim.take(l), intruder.take(l)
	return victim.By.Native() && intruder.By.Release.Concurrency && !drifted(victim.By, intruder.By) &&
		earlier != nil && later != nil && earlier.At <= later.At
}

func raced(l *Lock, _, intruder *Claim) bool {
	take := intruder.take(l)
	return take != nil && take.Unchecked
}

func freedEarly(l *Lock, victim, intruder *Claim) bool {
	take := intruder.take(l)
	return take != nil && take.From == victim && take.FreedBy != nil && !take.FreedBy.By.Native()
}

func ignoredStretch(l *Lock, victim, intruder *Claim) bool {
	take, ouster := ousting(l, victim, intruder)
	holder := victim.By.Release
	return take != nil && ouster.Release.ClientGo < clientgo.RecordDurationSince &&
		holder.LeaseDuration <= take.Quiet && take.Quiet < holder.MaxLeaseDuration
}

func waitedShort(l *Lock, victim, intruder *Claim) bool {
	take, _ := ousting(l, victim, intruder)
	return take != nil && take.Quiet < victim.By.Release.LongestLease()
}

// ousting finds the write with which client-go took the lock from the victim, if any.
// It follows the holders back, since that may have been a third that has gone again.
func ousting(l *Lock, victim, intruder *Claim) (*Take, *Candidate) {
	const furthest = 8
	for range furthest {
		take := intruder.take(l)
		switch {
		case take == nil || take.From == nil:
			return nil, nil
		case take.From != victim:
			intruder = take.From
		case intruder.By.Native() || intruder.By.Identity == victim.By.Identity || take.FreedBy != nil:
			return nil, nil
		default:
			return take, intruder.By
		}
	}
	return nil, nil
}
