// Package etcdrules makes the decisions of a lock in etcd, for the backend and the
// simulator alike. It does no I/O.
package etcdrules

import "github.com/leasehold/leasehold/election/driver"

// Test is a set of comparisons, which holds if they all do.
type Test uint8

const (
	// Unchanged compares the record's bytes with the basis's, as a restore rewinds revisions.
	Unchanged Test = 1 << iota
	// NotAlive holds while there is no alive key with a lease.
	NotAlive
	// Held holds while the record is a write of the claim, whichever.
	Held
	// OnTerms is like Held, and also requires the write's token and durations.
	OnTerms
	// OnBasisTerms is like OnTerms, for those of the basis.
	OnBasisTerms
	// Vouched holds while the alive key names the claim and has a lease.
	Vouched
)

// Effect is what a transaction does beside storing its write in new bytes.
type Effect uint8

// Take leaves the alive key to the first renewal, because waiting for a lease to be
// granted would add a round trip to every handover.
const (
	Take  Effect = iota // an acquisition deletes the alive key and the request
	Bump                // a renewal does no more
	Free                // a release marks the record, and deletes the alive key
	Vouch               // a restore writes the alive key
)

// Txn is a conflict unless Require holds, and writes nothing if there is a Skip that holds.
type Txn struct {
	driver.Write
	Basis         *driver.Observation
	Transitions   int64
	Require, Skip Test
	Effect        Effect
}

// Decide makes the transaction for an acquisition, a renewal or a release.
func Decide(effect Effect, basis *driver.Observation, w *driver.Write) (t Txn) {
	t.Write, t.Basis, t.Transitions, t.Require, t.Effect = *w, basis, basis.Transitions, Held, effect
	if basis.Holder == w.Holder {
		// Somebody may have raised the token by hand, as after a restore.
		t.Token = max(w.Token, basis.Token)
	} else if basis.State != driver.Absent {
		t.Transitions++
	}
	stretches := w.MaxDuration != 0
	switch {
	case effect == Take && basis.Alive:
		t.Require = Unchanged
	case effect == Take:
		t.Require = Unchanged | NotAlive
	case !stretches || w.Overlap:
	// The write may land after a stretch, and etcd can't tell which of two durations is longer.
	case basis.Native && w.Duration >= basis.Duration:
		t.Require |= OnBasisTerms
	default:
		t.Require |= Unchanged
	}
	switch {
	case effect != Bump, stretches && !basis.Native:
	case !w.Overlap && basis.Duration == w.Duration && basis.MaxDuration == w.MaxDuration:
		// Leaving out the terms spares a token that was raised by hand since the basis.
		t.Skip = Vouched
	default:
		t.Skip = Vouched | OnTerms
	}
	return t
}

// SameHolder is the condition for storing a request, beside that on the request itself.
func SameHolder(basis *driver.Observation) (Test, *Txn) {
	t := &Txn{Basis: basis}
	if t.Holder = basis.Holder; basis.Native {
		return Held, t
	}
	return Unchanged, t
}

// BasisTerms is what OnBasisTerms compares.
func (t *Txn) BasisTerms() driver.Claim {
	return driver.Claim{Holder: t.Basis.Holder, Token: t.Basis.Token, Duration: t.Basis.Duration, MaxDuration: t.Basis.MaxDuration}
}

// ConflictEndsClaim is false if a conflict may only mean that the basis was out of date.
func (t *Txn) ConflictEndsClaim() bool { return t.Require == Held }

// Observe says what the keys mean. An alive key without a lease, as in a copy of the
// data, would never go, and doesn't count.
func Observe(record *driver.Record, aliveLease int64) driver.Observation {
	seen := driver.Observation{Record: *record, Alive: aliveLease != 0}
	if seen.Alive && seen.State == driver.Absent {
		// Only the record was deleted. Even a newcomer can tell that it had a holder.
		seen.State = driver.Blanked
	}
	return seen
}
