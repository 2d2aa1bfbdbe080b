package judge

import "slices"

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

	// The rest need client-go.

	// SameIdentity: it took a record with its own name for its own.
	SameIdentity Cause = "same-identity"
	// MultiLockRace: its multi-lock wrote over the Lease's holder unseen.
	MultiLockRace Cause = "multi-lock-race"
	// ShortWait: it took the lock before the holder's lease was up.
	ShortWait Cause = "short-wait"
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
	case anyLock(raced):
		return MultiLockRace
	case !first.By.Native() && !second.By.Native() && first.By.Identity == second.By.Identity:
		return SameIdentity
	case anyLock(freedEarly):
		return EarlyRelease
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

func raced(l *Lock, _, intruder *Claim) bool {
	take := intruder.take(l)
	return take != nil && take.Unchecked
}

func freedEarly(l *Lock, victim, intruder *Claim) bool {
	take := intruder.take(l)
	return take != nil && take.From == victim && take.FreedBy != nil && !take.FreedBy.By.Native()
}

// waitedShort follows the holders back, since the victim may have been ousted by
// a third that has gone again.
func waitedShort(l *Lock, victim, intruder *Claim) bool {
	const furthest = 8
	take := intruder.take(l)
	for range furthest {
		if take == nil || take.From == nil {
			return false
		}
		if take.From == victim {
			return !intruder.By.Native() && intruder.By.Identity != victim.By.Identity &&
				take.FreedBy == nil && take.Quiet < victim.By.Release.LeaseDuration
		}
		intruder = take.From
		take = intruder.take(l)
	}
	return false
}
