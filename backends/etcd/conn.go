package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

type conn struct {
	*store
	client *sharedClient
	keeper keeper
}

func (c *conn) Close() {
	c.keeper.cancel()
	c.keeper.running.Wait()
	c.leave(c.client)
}

func (c *conn) Get(ctx context.Context) (driver.Observation, error) {
	s, err := c.transact(ctx, reading, nil)
	if err != nil {
		return driver.Observation{}, err
	}
	return c.learnAndObserve(ctx, s), nil
}

func (c *conn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	if !utf8.ValidString(w.Holder) {
		return driver.Observation{}, fmt.Errorf("the holder %q can't be stored; choose an identity in UTF-8", w.Holder)
	}
	if found, _, _ := unpack(basis.Object); found&foundSession != 0 {
		return driver.Observation{}, driver.ErrConflict
	}
	s, err := c.commit(ctx, new(etcdrules.Decide(etcdrules.Take, &basis, &w)), 0)
	if err != nil {
		return driver.Observation{}, err
	}
	if seen := c.observe(s); len(s.sessions) == 0 {
		return seen, nil
	}
	// After a restore, a session can be older than the basis by its revision.
	return driver.Observation{}, errors.New("the claim was stored, but a candidate of etcd's concurrency package has a prior right")
}

func (c *conn) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	admitted, err := c.shrinks.Admit(&basis, &w)
	if err != nil {
		return driver.Observation{}, err
	}
	t := etcdrules.Decide(etcdrules.Bump, admitted, &w)
	s, err := c.commit(ctx, &t, 0)
	if err == nil || errors.Is(err, driver.ErrConflict) || errors.Is(err, rpctypes.ErrNoSpace) {
		c.shrinks.Answered(&t, err == nil)
	}
	var warning error
	if errors.Is(err, rpctypes.ErrNoSpace) && t.Skip != 0 {
		if read := c.confirmByReading(ctx, &t); read != nil {
			s, err, warning = read, nil, err
		}
	}
	if err == nil {
		if seen := c.observe(s); len(s.sessions) == 0 && seen.Holder == w.Holder {
			c.keeper.renewed(&t, s.leaseOf(w.Claim))
			seen.Warning = warning
			return seen, nil
		}
		// A session or an edit has ended the claim in a way that no comparison
		// can see. If the record was bumped all the same, others only wait longer.
		err = driver.ErrConflict
	}
	if errors.Is(err, driver.ErrConflict) && (s != nil || t.ConflictEndsClaim()) {
		c.keeper.update(func(state *etcdrules.Keeper, _ time.Duration) { state.Stop(w.Holder) })
	}
	return driver.Observation{}, err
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
	s, err := c.commit(ctx, new(etcdrules.Decide(etcdrules.Free, &basis, &w)), 0)
	if err != nil {
		return driver.Observation{}, err
	}
	return c.observe(s), nil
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
	return c.observe(s), nil
}

// commit carries out t. Only a restore of the alive key needs a lease.
func (c *conn) commit(ctx context.Context, t *etcdrules.Txn, lease int64) (*snapshot, error) {
	c.keeper.update(func(state *etcdrules.Keeper, now time.Duration) { state.Sending(t, now) })
	ops := c.keys.effects(t, lease)
	if t.Skip != 0 {
		unless := &pb.TxnRequest{Compare: c.keys.compare(t.Skip, t), Failure: ops}
		ops = []*pb.RequestOp{{Request: &pb.RequestOp_RequestTxn{RequestTxn: unless}}}
	}
	return c.transact(ctx, writing, c.keys.compare(t.Require, t), ops...)
}

// transact does ops if the conditions hold, and reads what they leave behind.
func (c *conn) transact(ctx context.Context, verb access, conditions []*pb.Compare, ops ...*pb.RequestOp) (*snapshot, error) {
	reply, err := c.client.txn(ctx, &pb.TxnRequest{Compare: conditions, Success: append(ops, c.keys.reads()...)})
	if err != nil {
		return nil, c.explain(verb, err)
	}
	if !reply.Succeeded {
		return nil, driver.ErrConflict
	}
	return snapshotOf(&c.keys, reply)
}
