package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

type conn struct {
	*store
	client *sharedClient
}

func (c *conn) Close() { c.leave(c.store, c.client) }

func (c *conn) Get(ctx context.Context) (_ driver.Observation, err error) {
	c.prepare(ctx)
	var s *snapshot
	if c.steady.Load() && carry.IsElection(ctx) {
		// A standby is only checking on its watch.
		s = c.readTogether(ctx, gatherFor)
	}
	if s == nil {
		if s, err = c.transact(ctx, reading, nil); err != nil {
			return driver.Observation{}, err
		}
	}
	return c.show(ctx, s)
}

func (c *conn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	if !utf8.ValidString(w.Holder) {
		return driver.Observation{}, fmt.Errorf("the holder %q can't be stored; choose an identity in UTF-8", w.Holder)
	}
	if found, _, _ := unpack(basis.Object); found&foundSession != 0 {
		return driver.Observation{}, driver.ErrConflict
	}
	t, g, sent := etcdrules.Decide(etcdrules.Take, &basis, &w), c.guardOf(ctx, &w), c.now()
	c.sending(&t, g)
	s, err := c.commitGuarded(ctx, &t, g)
	if err != nil {
		c.failed(w.Holder, err)
		return driver.Observation{}, err
	}
	s, warning, err := c.confirm(ctx, w.Holder, g, sent, s)
	if err != nil {
		return driver.Observation{}, err
	}
	if seen := c.observe(s); s.rival() == nil {
		seen.Warning = warning
		return seen, nil
	}
	// After a restore, a session can be older than the basis by its revision.
	return driver.Observation{}, errPriorRight
}

func (c *conn) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	admitted, err := c.shrinks.Admit(&basis, &w)
	if err != nil {
		return driver.Observation{}, err
	}
	if c.permit.isDenied() {
		c.askForGuard(w.Duration)
	}
	t, g, sent := etcdrules.Decide(etcdrules.Bump, admitted, &w), c.guardOf(ctx, &w), c.now()
	c.sending(&t, g)
	s, full, err := c.bump(ctx, &t)
	var warning error
	if err == nil {
		s, warning, err = c.confirm(ctx, w.Holder, g, sent, s)
	}
	if err == nil {
		if seen := c.observe(s); s.rival() == nil && seen.Holder == w.Holder {
			c.renewed(&t, s.leaseOf(w.Claim))
			seen.Warning = cmp.Or(full, warning)
			return seen, nil
		}
		// A session or an edit has ended the claim in a way that no comparison
		// can see. If the record was bumped all the same, others only wait longer.
		err = driver.ErrConflict
	}
	if errors.Is(err, driver.ErrConflict) && (s != nil || t.ConflictEndsClaim()) {
		c.update(w.Holder, func(u *upkeep) { u.Stop(w.Holder) })
	}
	return driver.Observation{}, err
}

// bump carries out a renewal. full is set if that succeeded although etcd is out of space.
func (c *conn) bump(ctx context.Context, t *etcdrules.Txn) (s *snapshot, full, err error) {
	if s = c.confirmTogether(ctx, t); s == nil {
		s, err = c.commit(ctx, t, 0)
	}
	if err == nil || errors.Is(err, driver.ErrConflict) || errors.Is(err, rpctypes.ErrNoSpace) {
		c.shrinks.Answered(t, err == nil)
	}
	if errors.Is(err, rpctypes.ErrNoSpace) && t.Skip != 0 {
		if s = c.confirmByReading(ctx, t); s != nil {
			return s, err, nil
		}
	}
	return s, nil, err
}

// confirmTogether returns nil unless a shared read shows that t would have written nothing.
func (c *conn) confirmTogether(ctx context.Context, t *etcdrules.Txn) *snapshot {
	if t.Skip != etcdrules.Vouched || !t.Basis.Alive || t.Basis.Holder != t.Holder {
		return nil
	}
	s := c.readTogether(ctx, t.Period/16)
	if _, _, record := unpack(t.Basis.Object); s == nil || s.leaseOf(t.Claim) == 0 || !bytes.Equal(s.record.GetValue(), record) {
		return nil
	}
	return s
}

// confirmByReading is for a full etcd, which refuses even a put that it would skip.
// It returns nil unless the keys as they are keep others waiting long enough. A
// claim that stretches makes do with the duration that is stored.
func (c *conn) confirmByReading(ctx context.Context, t *etcdrules.Txn) *snapshot {
	s, err := c.transact(ctx, reading, c.keys.compare(etcdrules.Held, t))
	if err != nil || s.leaseOf(t.Claim) == 0 || t.MaxDuration == 0 && s.observation().Duration < t.Duration {
		return nil
	}
	return s
}

func (c *conn) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	t, g := etcdrules.Decide(etcdrules.Free, &basis, &w), c.guardOf(ctx, &w)
	c.sending(&t, g)
	s, err := c.commitGuarded(ctx, &t, g)
	if err != nil {
		return driver.Observation{}, err
	}
	c.released(w.Holder, string(s.guard.GetValue()) != w.Holder)
	seen := c.observe(s)
	seen.Warning = c.unguarded()
	return seen, nil
}

// Request writes a key of its own, which nobody's wait depends on.
func (c *conn) Request(ctx context.Context, basis driver.Observation, r *driver.Request) (driver.Observation, error) {
	if found, _, _ := unpack(basis.Object); found&foundRecord == 0 || found&foundSession != 0 {
		return driver.Observation{}, driver.ErrConflict
	}
	op := remove(c.keys.request)
	if r != nil {
		text, _ := json.Marshal(r) // Strings and integers always encode.
		op = put(c.keys.request, text, 0)
	}
	s, err := c.transact(ctx, writing, c.keys.stillAsked(&basis), op)
	if err != nil {
		return driver.Observation{}, err
	}
	return c.show(ctx, s)
}

// commit carries out t, and does more with it. Only a restore of the alive key needs a lease.
func (c *conn) commit(ctx context.Context, t *etcdrules.Txn, lease int64, more ...*pb.RequestOp) (*snapshot, error) {
	ops := append(c.keys.effects(t, lease), more...)
	if t.Skip != 0 {
		ops = []*pb.RequestOp{nested(&pb.TxnRequest{Compare: c.keys.compare(t.Skip, t), Failure: ops})}
	}
	return c.transact(ctx, writing, c.keys.compare(t.Require, t), ops...)
}

// transact does ops if the conditions hold, and reads what they leave behind.
func (c *conn) transact(ctx context.Context, verb access, conditions []*pb.Compare, ops ...*pb.RequestOp) (*snapshot, error) {
	reply, err := c.client.txn(ctx, &pb.TxnRequest{Compare: conditions, Success: append(ops, c.keys.reads()...)})
	if c.failing.Store(err != nil); err != nil {
		return nil, c.explain(verb, err)
	}
	c.client.answered.Store(int64(c.now()))
	if !reply.Succeeded {
		return nil, driver.ErrConflict
	}
	return snapshotOf(&c.keys, reply.Header, reply.Responses)
}

// dryRun finds out whether ops are permitted. etcd checks that before the condition, which can't hold.
func (c *conn) dryRun(ctx context.Context, ops ...*pb.RequestOp) error {
	_, err := c.client.txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{createdBefore(c.keys.guard, "", 0)}, Success: ops})
	return err
}
