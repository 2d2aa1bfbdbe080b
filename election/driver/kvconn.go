package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
)

// kvConn is a Conn on a KV. An Observation's Object is the Tag of its version.
type kvConn struct {
	kv     KV
	key    string
	hangUp func()
}

func (c *kvConn) Close() { c.hangUp() }

func (c *kvConn) Get(ctx context.Context) (Observation, error) {
	data, version, err := c.kv.Read(ctx, c.key)
	switch {
	case err != nil:
		return Observation{}, err
	case version.Tag == "" && len(data) == 0:
		return Observation{Record: Record{State: Absent}}, nil
	}
	return observe(data, version)
}

func observe(data []byte, version Version) (Observation, error) {
	if version.Tag == "" {
		return Observation{}, errors.New("the store gave an empty Version.Tag for a key that exists; only a missing key may have one")
	}
	seen := decodeKV(data)
	if seen.Object = []byte(version.Tag); version.Revision != 0 {
		seen.Revision = version.Revision
	}
	return seen, nil
}

// swap replaces the very version that basis saw.
func (c *kvConn) swap(ctx context.Context, basis, next *Observation) (Observation, error) {
	return put(next, func(data []byte) (Version, error) { return c.kv.Write(ctx, c.key, string(basis.Object), data) })
}

func put(next *Observation, write func([]byte) (Version, error)) (Observation, error) {
	next.Revision++
	data, err := encodeKV(next)
	if err != nil {
		return Observation{}, err
	}
	version, err := write(data)
	if err != nil {
		return Observation{}, err
	}
	return observe(data, version)
}

func (c *kvConn) Acquire(ctx context.Context, basis Observation, w Write) (Observation, error) {
	next := Observation{Record: w.record(basis.Transitions), Origin: basis.Origin, Revision: basis.Revision}
	if basis.State != Absent {
		next.Transitions++
	}
	if next.Origin == "" {
		// Tokens outrun revisions, so a new object's come after those of one that was lost.
		next.Origin, next.Revision = rand.Text(), max(basis.Revision, w.Token)
	}
	return c.swap(ctx, &basis, &next)
}

func (w *Write) record(transitions int64) Record {
	return Record{
		State: Held, Holder: w.Holder, Seq: w.Seq, Token: w.Token, Duration: w.Duration, MaxDuration: w.MaxDuration,
		Transitions: transitions, Acquired: w.Acquired, Renewed: w.Time, Card: w.Card, Data: w.Data,
	}
}

func (c *kvConn) Renew(ctx context.Context, basis Observation, w Write) (Observation, error) {
	return c.update(ctx, basis, &w, func(*Record) {})
}

func (c *kvConn) Release(ctx context.Context, basis Observation, w Write) (Observation, error) {
	return c.update(ctx, basis, &w, func(r *Record) { r.State, r.Holder, r.Seq, r.Card = Released, "", 0, Card{} })
}

// update depends on the exact version unless w overlaps, so no late write shortens a lease.
func (c *kvConn) update(ctx context.Context, basis Observation, w *Write, finish func(*Record)) (Observation, error) {
	prefixWriter, byPrefix := c.kv.(KVPrefixWriter)
	for byPrefix = byPrefix && w.Overlap; basis.State == Held && basis.Holder == w.Holder; byPrefix = false {
		next := basis
		next.Record = w.record(basis.Transitions)
		finish(&next.Record)

		var seen Observation
		var err error
		if byPrefix {
			seen, err = put(&next, func(data []byte) (Version, error) {
				return prefixWriter.WriteIfPrefix(ctx, c.key, claimPrefix(&basis), data)
			})
		} else {
			seen, err = c.swap(ctx, &basis, &next)
		}
		if !w.Overlap || !errors.Is(err, ErrConflict) {
			return seen, err
		}
		if err = ctx.Err(); err == nil {
			basis, err = c.Get(ctx)
		}
		if err != nil {
			return Observation{}, err
		}
	}
	return Observation{}, ErrConflict
}

func (c *kvConn) Request(ctx context.Context, basis Observation, r *Request) (Observation, error) {
	// Writing any other record back would change it.
	if basis.State != Held && basis.State != Released {
		return Observation{}, ErrConflict
	}
	next := basis
	next.Request = r
	return c.swap(ctx, &basis, &next)
}

func (c *kvConn) Watch(ctx context.Context, deliver func(Observation)) error {
	notifier, ok := c.kv.(KVNotifier)
	if !ok {
		return fmt.Errorf("the store signals no changes: %w", errors.ErrUnsupported)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var last *Observation
	var readErr error
	err := notifier.Notify(ctx, c.key, func() {
		if readErr != nil {
			return
		}
		var seen Observation
		if seen, readErr = c.Get(ctx); readErr != nil {
			stop()
		} else if last == nil || string(last.Object) != string(seen.Object) {
			// Here a missing or garbled record is known to come after the last.
			if seen.Revision == 0 && last != nil && last.Revision != 0 {
				seen.Revision = last.Revision + 1
			}
			last = &seen
			deliver(seen)
		}
	})
	if readErr != nil {
		return readErr
	}
	return err
}

func (c *kvConn) LookBack(ctx context.Context, claimed Observation) (Past, error) {
	historian, ok := c.kv.(KVHistorian)
	if !ok {
		return Past{}, fmt.Errorf("the store keeps no history: %w", errors.ErrUnsupported)
	}
	past, err := historian.Past(ctx, c.key)
	if err != nil || past.Used {
		return past, err
	}
	// The answer is about the latest creation, which must be the claim's.
	now, err := c.Get(ctx)
	return Past{Used: now.Origin != claimed.Origin}, err
}
