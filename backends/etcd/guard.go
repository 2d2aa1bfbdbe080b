package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// askAgainAfter is the number of lease durations for which a denial of the guard key is believed.
const askAgainAfter = 4

var errPriorRight = errors.New("the claim was stored, but a candidate of etcd's concurrency package has a prior right")

// permit is what a store knows of its right to write the guard key.
type permit struct {
	mu      sync.Mutex
	denied  bool
	asked   bool
	askedAt time.Duration
}

func (p *permit) set(denied bool, now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.denied, p.asked, p.askedAt = denied, true, now
}

func (p *permit) isDenied() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.denied
}

// due reports to one caller that it is time to ask: for the first time, or after a denial.
func (p *permit) due(now, patience time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asked && (!p.denied || now < p.askedAt+patience) {
		return false
	}
	p.asked, p.askedAt = true, now
	return true
}

func kindOf(g etcdrules.Guard) kind { return kind{g.TTL, g.Beat} }

// guardOf has a zero TTL if w does without the key. Nobody campaigns on a seat or on a group's table.
func (c *conn) guardOf(ctx context.Context, w *driver.Write) etcdrules.Guard {
	if c.seat || w.Data != "" || c.permit.isDenied() {
		return etcdrules.Guard{}
	}
	// A write's duration may be inherited from an earlier record.
	return etcdrules.GuardFor(cmp.Or(carry.Candidacy(ctx), max(w.Duration, w.MaxDuration)))
}

// CheckGuard tells doctor what the role lacks to keep the concurrency package waiting. It writes nothing.
func (c *conn) CheckGuard(ctx context.Context) error {
	err := c.dryRun(ctx, remove(c.keys.guard))
	if denied := errors.Is(err, rpctypes.ErrPermissionDenied); denied || err == nil {
		c.permit.set(denied, c.now())
		return c.unguarded()
	}
	return c.explain(writing, err)
}

// unguarded is nil unless the guard key is known to be denied.
func (c *conn) unguarded() error {
	if !c.permit.isDenied() {
		return nil
	}
	return fmt.Errorf("a candidate of etcd's concurrency package or `etcdctl lock` would not wait for this leader, as its role lacks readwrite on the key %q: %w",
		c.keys.guard, rpctypes.ErrPermissionDenied)
}

// prepare keeps a lease ready for a candidate, and finds out whether it may use it, so
// that taking the lock stays one round trip.
func (c *conn) prepare(ctx context.Context) {
	longest := carry.Candidacy(ctx)
	if c.seat || longest == 0 {
		return
	}
	if mayHaveRole := c.login != (login{}) || c.config.TLS != nil; mayHaveRole {
		c.askForGuard(longest)
	}
	if g := etcdrules.GuardFor(longest); !c.permit.isDenied() {
		c.seek(c.client, kindOf(g), c.now(), g.TTL)
	}
}

func (c *conn) askForGuard(lease time.Duration) {
	if c.permit.due(c.now(), askAgainAfter*lease) {
		c.client.crew.errand(lease, func(ctx context.Context) { _ = c.CheckGuard(ctx) })
	}
}

// commitGuarded carries out an acquisition or a release together with the guard key, or
// without if only that is denied.
func (c *conn) commitGuarded(ctx context.Context, t *etcdrules.Txn, g etcdrules.Guard) (s *snapshot, err error) {
	switch {
	case g.TTL == 0:
		return c.commit(ctx, t, 0)
	case t.Effect == etcdrules.Free:
		s, err = c.commit(ctx, t, 0, remove(c.keys.guard))
	default:
		s, err = c.onLease(ctx, kindOf(g), c.now(), func(lease int64) (*snapshot, error) {
			return c.commit(ctx, t, 0, put(c.keys.guard, []byte(t.Holder), lease))
		})
	}
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		if s, err = c.commit(ctx, t, 0); err == nil {
			c.permit.set(true, c.now())
		}
	}
	return s, err
}

// confirm finishes a write of holder's claim that was sent at the given time and left s. It
// isn't confirmed until the guard key will outlast the term that it gives.
func (c *conn) confirm(ctx context.Context, holder string, g etcdrules.Guard, sent time.Duration, s *snapshot) (_ *snapshot, warning, err error) {
	if g.TTL == 0 || c.permit.isDenied() {
		return s, c.unguarded(), nil
	}
	if s.rival() != nil || c.covers(s, holder, g, sent) {
		return s, nil, nil
	}
	mended, err := c.mend(ctx, holder, g, sent, s)
	switch {
	case err == nil:
		return mended, nil, nil
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		c.permit.set(true, c.now())
		return s, c.unguarded(), nil
	case errors.Is(err, rpctypes.ErrNoSpace):
		return s, err, nil
	}
	// Only its text, as a conflict or a denial would promise that nothing was written.
	return nil, nil, fmt.Errorf("the claim is stored, but the key %q is not: %s", c.keys.guard, err.Error())
}

// mend puts the guard key on a lease that outlasts the term, starting from what s shows.
func (c *conn) mend(ctx context.Context, holder string, g etcdrules.Guard, sent time.Duration, s *snapshot) (_ *snapshot, err error) {
	// s may be out of date, and another of the claim's writes may get in between.
	for range 3 {
		seen, offered := s.guard.GetModRevision(), int64(0)
		s, err = c.onLease(ctx, kindOf(g), sent+g.Need, func(lease int64) (*snapshot, error) {
			offered = lease
			// A key that is put again keeps its place in the queue. Without the
			// condition, a late put would take it back to a lease that ends sooner.
			return c.transact(ctx, writing, c.keys.heldBy(holder), nested(&pb.TxnRequest{
				Compare: []*pb.Compare{modifiedAt(c.keys.guard, seen)}, Success: []*pb.RequestOp{put(c.keys.guard, []byte(holder), lease)},
			}))
		})
		if err != nil || s.guards(holder, offered) || c.covers(s, holder, g, sent) {
			return s, err
		}
	}
	return nil, errors.New("it keeps changing")
}

// show turns what was read into an observation. A write of our own in it is confirmed first.
func (c *conn) show(ctx context.Context, s *snapshot) (driver.Observation, error) {
	seen := c.learnAndObserve(ctx, s)
	var g etcdrules.Guard
	var sent time.Duration
	var matters bool
	c.update(seen.Holder, func(u *upkeep) {
		g = u.guard
		sent, matters = u.sends.Of(seen.Seq, c.now(), g)
	})
	if !matters {
		return seen, nil
	}
	mended, _, err := c.confirm(ctx, seen.Holder, g, sent, s)
	if err == nil && mended.rival() != nil {
		err = errPriorRight
	}
	if err != nil {
		return driver.Observation{}, err
	}
	return seen, nil
}

func (p *pool) covers(s *snapshot, holder string, g etcdrules.Guard, sent time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.leases[g.TTL]
	return l != nil && s.guards(holder, l.lease) && l.lastsUntil(sent+g.Need)
}
