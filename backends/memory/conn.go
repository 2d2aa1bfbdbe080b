package memory

import (
	"context"

	"github.com/leasehold/leasehold/election/driver"
)

// conn is a client both as a store and as a connection, there being nothing to dial.
type conn struct{ *Lock }

func (c conn) Name() string          { return c.store.name }
func (c conn) Dial(bool) driver.Conn { return c }
func (c conn) Close()                {}

func (c conn) Sibling(suffix string) (driver.Store, error) {
	return conn{&Lock{store: c.store.sibling(c.store.name + "." + suffix), faults: c.faults}}, nil
}

func always() bool   { return true }
func nothing() error { return nil }

func (c conn) Get(ctx context.Context) (driver.Observation, error) {
	return c.when(ctx, always, nothing)
}

func (c conn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.when(ctx, always, func() error {
		current := &c.store.current
		if current.Revision != basis.Revision {
			return driver.ErrConflict
		}
		transitions := current.Transitions
		if current.State != driver.Absent {
			transitions++
		}
		c.store.put(driver.Record{
			State: driver.Held, Holder: w.Holder, Native: true, Seq: w.Seq, Token: w.Token,
			Duration: w.Duration, MaxDuration: w.MaxDuration, Transitions: transitions, Acquired: w.Acquired, Renewed: w.Time,
			Card: w.Card, Data: w.Data,
		}, nil)
		return nil
	})
}

func (c conn) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.update(ctx, basis, w, func(r *driver.Record) { r.Seq = w.Seq })
}

func (c conn) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.update(ctx, basis, w, func(r *driver.Record) {
		r.State, r.Holder, r.Native, r.Seq, r.Card = driver.Released, "", false, 0, driver.Card{}
	})
}

func (c conn) update(ctx context.Context, basis driver.Observation, w driver.Write, change func(*driver.Record)) (driver.Observation, error) {
	return c.when(ctx, always, func() error {
		record := c.store.current.Record
		shrinks := w.MaxDuration != 0 && !w.Overlap && w.Duration < record.Duration
		if record.Holder != w.Holder || shrinks && !record.Equal(&basis.Record) {
			return driver.ErrConflict
		}
		record.Renewed, record.Duration, record.MaxDuration, record.Data = w.Time, w.Duration, w.MaxDuration, w.Data
		change(&record)
		c.store.put(record, c.store.current.Request)
		return nil
	})
}

func (c conn) Request(ctx context.Context, basis driver.Observation, r *driver.Request) (driver.Observation, error) {
	if r != nil {
		r = new(*r)
	}
	return c.when(ctx, always, func() error {
		current := &c.store.current
		same := current.Request == basis.Request || current.Request != nil && basis.Request != nil && *current.Request == *basis.Request
		if current.State == driver.Absent || current.Holder != basis.Holder || current.Token != basis.Token || !same {
			return driver.ErrConflict
		}
		c.store.put(current.Record, r)
		return nil
	})
}

func (c conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	seen, err := c.Get(ctx)
	for err == nil {
		deliver(seen)
		seen, err = c.when(ctx, func() bool { return c.store.current.Revision != seen.Revision }, nothing)
	}
	return err
}

func (c conn) LookBack(ctx context.Context, _ driver.Observation) (past driver.Past, err error) {
	_, err = c.when(ctx, always, func() error {
		past = c.store.founding
		return nil
	})
	return past, err
}
