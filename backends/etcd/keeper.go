package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/internal/etcdrules"
)

// keeper serves the claim that one connection renews. Each renewal reads the alive
// key's lease, so another connection can carry on with it.
type keeper struct {
	epoch   time.Time
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	state etcdrules.Keeper
}

func (k *keeper) update(change func(state *etcdrules.Keeper, now time.Duration)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.state, time.Since(k.epoch))
}

func (k *keeper) renewed(t *etcdrules.Txn, lease int64) {
	k.update(func(state *etcdrules.Keeper, now time.Duration) {
		// A lease that was taken over from another connection may be about to end.
		if fresh := state.Renewed(t, lease, now); (fresh || lease == 0) && len(k.wake) == 0 {
			k.wake <- struct{}{}
		}
	})
}

func (c *conn) keep(ctx context.Context) {
	for beat := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return
		case <-beat:
		case <-c.keeper.wake:
		}
		if beat = time.After(etcdrules.Beat); !c.errand(ctx) {
			beat = nil
		}
	}
}

func (c *conn) errand(ctx context.Context) (active bool) {
	var k etcdrules.Keeper
	var restore bool
	c.keeper.update(func(state *etcdrules.Keeper, now time.Duration) {
		active, restore = state.Active(now), state.TakeRestore()
		k = *state
	})
	// An answer that takes longer than the lease lasts is of no use.
	ttl, _ := c.granted.ttlOf(k.Lease)
	ctx, cancel := context.WithTimeout(ctx, max(ttl, etcdrules.AliveTTL))
	defer cancel()
	lease := k.Lease
	if active && restore {
		lease = c.restore(ctx, etcdrules.Restore(k.Latest))
	} else if active && lease != 0 && errors.Is(c.client.keepAlive(ctx, lease), rpctypes.ErrLeaseNotFound) {
		lease = 0
	}
	c.keeper.update(func(state *etcdrules.Keeper, _ time.Duration) { state.Replace(k.Lease, lease) })
	return active
}

// restore returns the lease of the alive key, or zero if it failed.
func (c *conn) restore(ctx context.Context, t *etcdrules.Txn) int64 {
	granted, err := c.client.grant(ctx, etcdrules.AliveTTL)
	if err != nil {
		return 0
	}
	c.granted.Store(&granted)
	s, err := c.commit(ctx, t, granted.lease)
	if err != nil {
		return 0
	}
	return s.leaseOf(t.Claim)
}
