package etcd

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/timing"
)

type claimKey struct {
	*store
	holder string
}

// upkeep follows a claim from its first write until its keys are gone. They are on leases
// that others keep alive, so unless it is released they have to be swept away.
type upkeep struct {
	etcdrules.Keeper
	// guard has a zero TTL while the claim has never tried for that key.
	guard etcdrules.Guard
	sends etcdrules.Sends
	// writes counts those that were, or may yet be, applied.
	writes int
	// over is when no term of the claim is left, and no write of it can still land.
	over time.Duration
	// vouched is set while the alive key may be there.
	vouched, restoring bool
}

// keep serves the pool's leases and claims until the crew is dismissed.
func (p *pool) keep(crew *crew) {
	timer := time.NewTimer(0) // An earlier crew may have left work.
	defer timer.Stop()
	for {
		select {
		case <-crew.ctx.Done():
			return
		case <-timer.C:
		case <-crew.wake:
		}
		p.locked(func() {
			if p.crew != crew {
				return
			}
			via, now := p.bestClient(), p.now()
			p.tendClaims(via, now)
			pause := p.tendLeases(via, now) - now
			if len(p.claims) > 0 {
				pause = min(pause, etcdrules.Beat)
			}
			timer.Reset(pause)
		})
	}
}

// wake has keep look at things anew. The caller holds p.mu.
func (p *pool) wake() {
	if p.crew != nil && len(p.crew.wake) == 0 {
		p.crew.wake <- struct{}{}
	}
}

func (p *pool) tendClaims(via *sharedClient, now time.Duration) {
	for key, u := range p.claims {
		if key.conns == 0 {
			u.Stop(key.holder)
		}
		switch {
		case u.Active(now):
			if u.vouched {
				p.want(aliveKind, now+aliveKind.ttl)
			}
		case now >= u.over:
			delete(p.claims, key)
			// A restore may have landed after the first sweep.
			p.sweep(via, aliveKind.ttl, key.keys.alive, key.holder)
			p.sweep(via, u.guard.TTL, key.keys.guard, key.holder)
		case u.vouched && !u.restoring:
			u.vouched = false
			p.sweep(via, aliveKind.ttl, key.keys.alive, key.holder)
		}
	}
}

// sweep deletes a key that still names holder. Failing that, the key's lease must go, and
// the other claims move to a new one.
func (p *pool) sweep(via *sharedClient, ttl time.Duration, key, holder string) {
	l := p.leases[ttl]
	if l == nil {
		return
	}
	via.crew.errand(l.ttl, func(ctx context.Context) {
		request := &pb.TxnRequest{Compare: []*pb.Compare{value(key, pb.Compare_EQUAL, holder)}, Success: []*pb.RequestOp{remove(key)}}
		if _, err := via.txn(ctx, request); err != nil {
			p.retire(l)
		}
	})
}

// sending comes before each write of a claim.
func (c *conn) sending(t *etcdrules.Txn, g etcdrules.Guard) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, now := claimKey{c.store, t.Holder}, c.now()
	u := c.claims[key]
	if u == nil {
		if t.Effect == etcdrules.Free || t.Effect == etcdrules.Take && g.TTL == 0 {
			return
		}
		u = &upkeep{}
		if c.claims[key] = u; len(c.claims) == 1 {
			c.wake()
		}
	}
	u.Sending(t, now)
	u.Latest.Basis = nil // A restore needs none, and it is large.
	u.writes++
	if t.Effect == etcdrules.Free {
		return
	}
	if g.TTL != 0 {
		u.guard = g
		u.sends.Add(t.Seq, now, g)
		c.want(kindOf(g), now+g.TTL)
	}
	u.over = max(u.over, now+max(u.guard.TTL, lateWrite))
}

// lateWrite is longer than etcd holds on to a request.
const lateWrite = 10 * time.Second

// update changes the upkeep of holder's claim, if it has any.
func (c *conn) update(holder string, change func(*upkeep)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.claims[claimKey{c.store, holder}]; u != nil {
		change(u)
	}
}

// failed forgets a claim that is known never to have been stored.
func (c *conn) failed(holder string, err error) {
	if !errors.Is(err, driver.ErrConflict) && !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return
	}
	c.update(holder, func(u *upkeep) {
		if u.writes--; u.writes == 0 {
			delete(c.claims, claimKey{c.store, holder})
		}
	})
}

// released forgets a claim, unless it had to leave its guard key.
func (c *conn) released(holder string, guardGone bool) {
	if guardGone {
		c.locked(func() { delete(c.claims, claimKey{c.store, holder}) })
	}
}

// renewed follows a renewal that found the alive key on lease, and restores one that is missing.
func (c *conn) renewed(t *etcdrules.Txn, lease int64) {
	c.update(t.Holder, func(u *upkeep) {
		now := c.now()
		u.Renewed(t, lease, now)
		u.vouched = true
		limit := aliveKind.ttl
		if l := c.want(aliveKind, now+limit); l != nil {
			limit = l.ttl
		}
		if u.restoring || !u.TakeRestore() {
			return
		}
		u.restoring = true
		restore := etcdrules.Restore(u.Latest)
		c.client.crew.errand(limit, func(ctx context.Context) {
			// The next renewal finds out how it went.
			_, _ = c.onLease(ctx, aliveKind, timing.LongAgo, func(lease int64) (*snapshot, error) { return c.commit(ctx, restore, lease) })
			c.locked(func() { u.restoring = false })
		})
	})
}
