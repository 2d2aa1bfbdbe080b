package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"unicode/utf8"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
)

type conn struct {
	*store
	client  *client
	keepers *keepers
}

func (c *conn) Close() {
	c.keepers.close()
	c.client.close()
}

func (c *conn) Get(ctx context.Context) (driver.Observation, error) {
	s, err := c.transact(ctx, reading, nil)
	if err != nil {
		return driver.Observation{}, err
	}
	return c.learnAndObserve(ctx, s), nil
}

// Acquire leaves the alive key to the first renewal, because waiting for a lease
// to be granted would add a round trip to every handover.
func (c *conn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	if !utf8.ValidString(w.Holder) {
		return driver.Observation{}, fmt.Errorf("the holder %q can't be stored; choose an identity in UTF-8", w.Holder)
	}
	if found, _ := unpack(basis.Object); found&foundSession != 0 {
		return driver.Observation{}, driver.ErrConflict
	}
	s, err := c.transact(ctx, writing, c.keys.stillAs(basis), c.hold(entryFor(basis, w)), remove(c.keys.alive))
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
	bump := entryFor(basis, w)
	c.keepers.prolong(bump)
	s, err := c.confirm(ctx, basis, bump)
	var warning error
	if errors.Is(err, rpctypes.ErrNoSpace) {
		if read := c.confirmByReading(ctx, bump); read != nil {
			s, err, warning = read, nil, err
		}
	}
	if err == nil {
		if seen := c.observe(s); len(s.sessions) == 0 && seen.Holder == w.Holder {
			c.keepers.keep(bump, s.leaseOf(w.Claim))
			seen.Warning = warning
			return seen, nil
		}
		// A session or an edit has ended the claim in a way that no comparison
		// can see. If the record was bumped all the same, others only wait longer.
		err = driver.ErrConflict
	}
	if errors.Is(err, driver.ErrConflict) {
		c.keepers.stop(w.Holder)
	}
	return driver.Observation{}, err
}

// confirm bumps the record, unless the alive key vouches for the claim and the
// duration stays as it is.
func (c *conn) confirm(ctx context.Context, basis driver.Observation, bump entry) (*snapshot, error) {
	write := c.hold(bump)
	if basis.Duration == bump.Duration {
		write = c.keys.unlessAlive(bump.Claim, write)
	}
	return c.transact(ctx, writing, c.keys.heldBy(bump.Claim), write)
}

// confirmByReading is for a full etcd, which refuses even a put that it would skip.
// It returns nil unless the keys as they are keep others waiting long enough.
func (c *conn) confirmByReading(ctx context.Context, bump entry) *snapshot {
	s, err := c.transact(ctx, reading, c.keys.heldBy(bump.Claim))
	if err != nil || s.leaseOf(bump.Claim) == 0 || s.observation().Duration < bump.Duration {
		return nil
	}
	return s
}

func (c *conn) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	c.keepers.stop(w.Holder)
	last := entryFor(basis, w)
	released := etcdrecord.Released(last.Write, last.transitions, rand.Text())
	s, err := c.transact(ctx, writing, c.keys.heldBy(w.Claim), put(c.keys.record, released, 0), remove(c.keys.alive))
	if err != nil {
		return driver.Observation{}, err
	}
	return c.observe(s), nil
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

// hold stores e in bytes that the record has never had.
func (c *conn) hold(e entry) *pb.RequestOp {
	return put(c.keys.record, etcdrecord.Held(e.Write, e.transitions, rand.Text()), 0)
}

// entry is a write, with what it carries over from its basis.
type entry struct {
	driver.Write
	transitions int64
}

func entryFor(basis driver.Observation, w driver.Write) entry {
	switch {
	case basis.Holder == w.Holder:
		// Somebody may have raised the token by hand, as after a restore.
		w.Token = max(w.Token, basis.Token)
	case basis.State != driver.Absent:
		return entry{w, basis.Transitions + 1}
	}
	return entry{w, basis.Transitions}
}
