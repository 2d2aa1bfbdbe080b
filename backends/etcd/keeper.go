package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

const (
	// aliveTTL is what is asked for, and the least that etcd grants by default.
	// What it grants adds to the failover time.
	aliveTTL = 2 * time.Second
	beat     = aliveTTL / 3
)

// keepers keep up the alive keys of the claims that one connection renews.
// Each renewal reads the key's lease, so another connection can carry on with it.
//
// Nothing here is needed for safety: without the key, renewals bump the record.
type keepers struct {
	conn    *conn
	running sync.WaitGroup

	mu       sync.Mutex
	byHolder map[string]*keeper
}

type keeper struct {
	cancel context.CancelFunc
	// missing asks for one attempt to restore the key. Only renewals send on
	// it, so that a slow or full etcd gets no more attempts than those.
	missing chan struct{}

	// These are guarded by keepers.mu. latest was passed to Renew, so storing
	// it confirms nothing that the leader has yet to send.
	latest entry
	until  time.Time
	lease  int64
}

func newKeepers(c *conn) *keepers { return &keepers{conn: c, byHolder: map[string]*keeper{}} }

// prolong notes that the claim is still being renewed, whatever will come of it.
func (ks *keepers) prolong(r entry) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if k := ks.byHolder[r.Holder]; k != nil {
		k.prolong(r)
	}
}

func (k *keeper) prolong(r entry) {
	if r.Seq > k.latest.Seq {
		// A healthy leader's next renewal may be late, but not by this much.
		k.latest, k.until = r, time.Now().Add(r.Period+max(r.Period/4, time.Second))
	}
}

// keep follows a renewal that succeeded and found the key on lease, zero if missing.
func (ks *keepers) keep(r entry, lease int64) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := ks.byHolder[r.Holder]
	if k == nil {
		ctx, cancel := context.WithCancel(context.Background())
		k = &keeper{cancel: cancel, missing: make(chan struct{}, 1)}
		k.prolong(r)
		ks.byHolder[r.Holder] = k
		ks.running.Go(func() { ks.run(ctx, k) })
	}
	if k.lease = lease; lease != 0 {
		return
	}
	select {
	case k.missing <- struct{}{}:
	default:
	}
}

func (ks *keepers) stop(holder string) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	ks.drop(holder)
}

func (ks *keepers) drop(holder string) {
	if k := ks.byHolder[holder]; k != nil {
		k.cancel()
		delete(ks.byHolder, holder)
	}
}

func (ks *keepers) close() {
	ks.mu.Lock()
	for holder := range ks.byHolder {
		ks.drop(holder)
	}
	ks.mu.Unlock()
	ks.running.Wait()
}

func (ks *keepers) run(ctx context.Context, k *keeper) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	// A lease that was taken over from another connection may be about to end.
	for restore := false; ; {
		latest, lease, wanted := ks.state(ctx, k)
		if !wanted {
			return
		}
		// An answer that takes longer than the lease lasts is of no use.
		ttl, _ := ks.conn.granted.ttlOf(lease)
		attempt, cancel := context.WithTimeout(ctx, max(ttl, aliveTTL))
		if restore {
			if restored := ks.restore(attempt, latest); restored != 0 {
				ks.replaceLease(k, lease, restored)
			}
		} else if lease != 0 && errors.Is(ks.conn.client.keepAlive(attempt, lease), rpctypes.ErrLeaseNotFound) {
			ks.replaceLease(k, lease, 0)
		}
		cancel()

		select {
		case <-ctx.Done():
		case <-ticker.C:
			restore = false
		case <-k.missing:
			restore = true
		}
	}
}

// state retires a keeper whose claim is no longer renewed.
func (ks *keepers) state(ctx context.Context, k *keeper) (latest entry, lease int64, wanted bool) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if ctx.Err() == nil && time.Now().After(k.until) {
		ks.drop(k.latest.Holder)
	}
	return k.latest, k.lease, ctx.Err() == nil
}

// replaceLease gives way to a lease that a renewal has found meanwhile.
func (ks *keepers) replaceLease(k *keeper, old, lease int64) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if k.lease == old {
		k.lease = lease
	}
}

// restore returns the lease of the alive key, or zero if it failed. The record
// is bumped with it, so that a standby that misses the key's whole life still
// can't acquire on what it saw before. Only renewals change the duration, as r
// may be out of date by the time it lands.
func (ks *keepers) restore(ctx context.Context, r entry) int64 {
	c := ks.conn
	granted, err := c.client.grant(ctx, aliveTTL)
	if err != nil {
		return 0
	}
	c.granted.Store(&granted)
	s, err := c.transact(ctx, writing, c.keys.heldOnTermsOf(r.Write),
		c.keys.unlessAlive(r.Claim, c.hold(r), put(c.keys.alive, []byte(r.Holder), granted.lease)))
	if err != nil {
		return 0
	}
	return s.leaseOf(r.Claim)
}
