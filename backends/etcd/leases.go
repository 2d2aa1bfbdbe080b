package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/timing"
)

// revokePatience is all that a shutdown spends on leases that would expire anyway.
const revokePatience = 200 * time.Millisecond

// kind is a sort of native lease. A pool has one of each, and tells them apart by the
// TTL that it asks for.
type kind struct{ ttl, beat time.Duration }

var aliveKind = kind{etcdrules.AliveTTL, etcdrules.Beat}

// lease is a native lease. Its times are guarded by pool.mu.
type lease struct {
	grant
	kind kind
	// sent is the last keep-alive, and confirmed the send of the last that was answered.
	sent, confirmed time.Duration
	unanswered      bool
	// It is kept alive until wantedUntil.
	wantedUntil time.Duration
}

// lastsUntil is true as long as etcd keeps time.
func (l *lease) lastsUntil(t time.Duration) bool { return l.confirmed+l.ttl >= t }

// nextBeat repeats one that failed before the guard's slack is used up, and gives one that
// is unanswered a little time, to go easy on a slow etcd.
func (l *lease) nextBeat() time.Duration {
	switch {
	case l.unanswered:
		return l.sent + etcdrules.Rebeat
	case l.confirmed < l.sent:
		return l.sent + min(l.kind.beat, etcdrules.Rebeat)
	}
	return l.sent + l.kind.beat
}

// pendingGrant belongs to one client, so that a silent one holds up no other.
type pendingGrant struct {
	done        chan struct{}
	wantedUntil time.Duration
	lease       *lease
	err         error
}

// want has the lease of this kind, if there is one, kept alive until then. The caller holds p.mu.
func (p *pool) want(k kind, until time.Duration) *lease {
	l := p.leases[k.ttl]
	if l != nil {
		if l.wantedUntil < p.now() {
			p.wake()
		}
		l.wantedUntil = max(l.wantedUntil, until)
	}
	return l
}

// seek returns a lease that lasts until the given time, or else the grant of a new one.
func (p *pool) seek(via *sharedClient, k kind, lasts, wanted time.Duration) (*lease, *pendingGrant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sent := p.now()
	if l := p.want(k, sent+wanted); l != nil && l.lastsUntil(lasts) {
		if sent-l.confirmed > k.beat && sent-l.sent > etcdrules.Beat {
			p.beat(via, l)
		}
		return l, nil
	}
	g := via.grants[k.ttl]
	if g == nil {
		g = &pendingGrant{done: make(chan struct{})}
		via.grants[k.ttl] = g
		// An answer that takes longer than the lease lasts is of no use.
		via.crew.errand(k.ttl, func(ctx context.Context) {
			defer close(g.done)
			granted, err := via.grant(ctx, k.ttl)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(via.grants, k.ttl)
			if g.err = err; err == nil {
				g.lease = p.adopt(&lease{grant: granted, kind: k, sent: sent, confirmed: sent, wantedUntil: g.wantedUntil})
			}
		})
	}
	g.wantedUntil = max(g.wantedUntil, sent+wanted)
	return nil, g
}

// adopt replaces the lease of l's kind, unless that is as good. Keys stay on the old one
// until their renewals move them.
func (p *pool) adopt(l *lease) *lease {
	if current := p.want(l.kind, l.wantedUntil); current != nil && current.confirmed+l.kind.beat >= l.confirmed {
		return current
	}
	p.leases[l.kind.ttl] = l
	p.wake()
	return l
}

// retire leaves l to expire.
func (p *pool) retire(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l != nil && p.leases[l.kind.ttl] == l {
		delete(p.leases, l.kind.ttl)
	}
}

var errLeaseTooOld = errors.New("the native lease that was granted ends too soon")

// obtain returns a lease that lasts until the given time.
func (c *conn) obtain(ctx context.Context, k kind, lasts time.Duration) (*lease, error) {
	// The first grant may be one that was asked for long ago.
	for range 2 {
		l, g := c.seek(c.client, k, lasts, k.ttl)
		if l != nil {
			return l, nil
		}
		select {
		case <-g.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if g.err != nil {
			return nil, g.err
		}
		var good bool
		if c.locked(func() { good = g.lease.lastsUntil(lasts) }); good {
			return g.lease, nil
		}
	}
	return nil, errLeaseTooOld
}

// onLease runs a transaction that needs a lease, and once more if that lease turns out to be of no use.
func (c *conn) onLease(ctx context.Context, k kind, lasts time.Duration, txn func(lease int64) (*snapshot, error)) (*snapshot, error) {
	for again := true; ; again = false {
		l, err := c.obtain(ctx, k, lasts)
		if err != nil {
			return nil, c.explain(writing, err)
		}
		s, err := txn(l.lease)
		// etcd denies the use of a lease that carries any key which the user may no longer write.
		spoilt := errors.Is(err, rpctypes.ErrPermissionDenied) && c.mayWriteAll(ctx)
		if !spoilt && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return s, err
		}
		if c.retire(l); !again {
			return nil, err
		}
	}
}

func (c *conn) mayWriteAll(ctx context.Context) bool {
	k := &c.keys
	return c.dryRun(ctx, append(k.reads(), remove(k.record), remove(k.alive), remove(k.request), remove(k.guard))...) == nil
}

// beat sends a keep-alive. The caller holds p.mu.
func (p *pool) beat(via *sharedClient, l *lease) {
	sent := p.now()
	l.sent, l.unanswered = sent, true
	via.crew.errand(l.ttl, func(ctx context.Context) {
		err := via.keepAlive(ctx, l.lease)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			p.retire(l)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			l.confirmed = max(l.confirmed, sent)
		}
		if l.sent == sent {
			l.unanswered = false
			p.wake()
		}
	})
}

// tendLeases sends the keep-alives that are due, and returns when the next is. The caller holds p.mu.
func (p *pool) tendLeases(via *sharedClient, now time.Duration) time.Duration {
	next := timing.Never
	for ttl, l := range p.leases {
		if now <= l.wantedUntil {
			if now >= l.nextBeat() {
				p.beat(via, l)
			}
			next = min(next, l.nextBeat())
		} else if !l.lastsUntil(now) {
			delete(p.leases, ttl)
		}
	}
	return next
}

// takeIdleLeases gives up the leases, unless a claim's key may still be on one. The caller holds p.mu.
func (p *pool) takeIdleLeases() (idle []int64) {
	if len(p.claims) > 0 {
		return nil
	}
	for _, l := range p.leases {
		idle = append(idle, l.lease)
	}
	clear(p.leases)
	return idle
}

func revoke(via *sharedClient, leases []int64) {
	ctx, cancel := context.WithTimeout(context.Background(), revokePatience)
	defer cancel()
	for _, lease := range leases {
		_ = via.revoke(ctx, lease) // It expires, then.
	}
}
