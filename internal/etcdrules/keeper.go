package etcdrules

import "time"

const (
	// AliveTTL is what is asked for, and the least that etcd grants by default.
	// What it grants adds to the failover time.
	AliveTTL = 2 * time.Second
	// Beat is the time between a keeper's errands.
	Beat = AliveTTL / 3
)

// Keeper keeps up the alive key of one claim for as long as that is being renewed.
// Nothing here is needed for safety: without the key, renewals bump the record.
type Keeper struct {
	// Latest is a renewal, so storing it confirms nothing that the leader has yet to send.
	Latest Txn
	// Lease is the one to keep alive, or zero.
	Lease   int64
	until   time.Duration
	missing bool
}

// Sending notes that the claim is released, or still renewed whatever will come of it.
func (k *Keeper) Sending(t *Txn, now time.Duration) {
	if t.Effect == Free {
		k.Stop(t.Holder)
	} else if t.Holder == k.Latest.Holder && t.Seq > k.Latest.Seq {
		// A healthy leader's next renewal may be late, but not by this much.
		k.Latest, k.until = *t, now+t.Period+max(t.Period/4, time.Second)
	}
}

// Renewed follows a renewal that found the key on lease, zero if missing.
func (k *Keeper) Renewed(t *Txn, lease int64, now time.Duration) (fresh bool) {
	if fresh = t.Holder != k.Latest.Holder; fresh {
		k.Latest.Holder, k.Latest.Seq = t.Holder, 0
		k.Sending(t, now)
	}
	k.Lease, k.missing = lease, lease == 0
	return fresh
}

// Stop follows the end of holder's claim.
func (k *Keeper) Stop(holder string) {
	if holder == k.Latest.Holder {
		*k = Keeper{}
	}
}

// Active stops a keeper whose claim is no longer renewed.
func (k *Keeper) Active(now time.Duration) bool {
	if now > k.until {
		*k = Keeper{}
	}
	return k.Latest.Holder != ""
}

// Replace follows an errand, and gives way to a lease that a renewal has found meanwhile.
func (k *Keeper) Replace(old, lease int64) {
	if k.Lease == old {
		k.Lease = lease
	}
}

// TakeRestore reports whether to restore the key now. Only a renewal earns an
// attempt, so that a slow or full etcd gets no more of them than those.
func (k *Keeper) TakeRestore() (due bool) {
	due, k.missing = k.missing, false
	return due
}

// Restore writes the alive key. The record is bumped with it, so that a standby that
// misses the key's whole life still can't acquire on what it saw before. Only renewals
// change the duration, as this one may be out of date by the time it lands.
func Restore(renewal Txn) *Txn {
	renewal.Require, renewal.Skip, renewal.Effect = OnTerms, Vouched, Vouch
	return &renewal
}
