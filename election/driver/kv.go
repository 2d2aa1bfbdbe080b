package driver

import (
	"context"
	"fmt"
)

// KV keeps versioned bytes under keys. [FromKV] makes a full Store of it, which
// stretches its lease, keeps requests and carries shards. Its calls may overlap, and
// return soon after their context ends.
//
// A KV may also be a [KVNotifier], a [KVHistorian] and a [KVPrefixWriter].
type KV interface {
	// Read is linearizable. A missing key has the zero Version, and is not an error.
	Read(ctx context.Context, key string) ([]byte, Version, error)

	// Write stores data if the key's Tag is still tag, which is empty for a missing key,
	// and returns the new version. Otherwise it returns ErrConflict. The data is a line
	// of UTF-8: a few hundred bytes, or up to twice MaxData for a group of shards.
	Write(ctx context.Context, key, tag string, data []byte) (Version, error)
}

// Version names one state of a key.
type Version struct {
	// Tag must never come back with other bytes, even after a deletion or a restore: a
	// write that was delayed would then replace a record that it never saw. A counter
	// does come back. The bytes themselves, or their hash, make a sound Tag.
	Tag string
	// Revision rises with each write of the key. Only a KVPrefixWriter has to set it.
	Revision uint64
}

// KVNotifier is a KV that signals changes. Any other is polled.
type KVNotifier interface {
	// Notify calls changed once it has subscribed, and then after each change of the key,
	// from the calling goroutine. A call may stand for several changes, or for none. It
	// returns when ctx ends or signals may have been lost, and with
	// errors.ErrUnsupported if this server gives none.
	Notify(ctx context.Context, key string, changed func()) error
}

// KVHistorian is a KV that can tell a new key from one that was deleted. On any other,
// the first term of a lock waits a full lease.
type KVHistorian interface {
	// Past reports what the key held before it was last created. The zero Past vouches
	// that nobody can be at work under it. In doubt, return errors.ErrUnsupported.
	Past(ctx context.Context, key string) (Past, error)
}

// KVPrefixWriter is a KV on which overlapping renewals take one round trip. On any
// other they take three, so a term survives only half the latency.
type KVPrefixWriter interface {
	// WriteIfPrefix is like Write, provided that the stored bytes begin with prefix.
	WriteIfPrefix(ctx context.Context, key string, prefix, data []byte) (Version, error)
}

// FromKV returns the lock named kind/key. Use a [KVStore] if kv has connections to
// replace and close.
func FromKV(kind, key string, kv KV) Lock {
	return KVStore{Kind: kind, Key: key, Connect: func(bool) (KV, func()) { return kv, func() {} }}.Lock()
}

// KVStore describes a lock under one key of a [KV].
type KVStore struct {
	// Kind and Key make its name, as in "postgres/billing".
	Kind, Key string
	// Location is as in [Locator], and may be empty.
	Location string
	// MaxKey is the most bytes that a key may have, or zero for any number.
	MaxKey int
	// Connect is as Store.Dial, and hangUp as Conn.Close.
	Connect func(fresh bool) (kv KV, hangUp func())
}

// Lock returns the lock, whose one store is a [Family] and a [Locator].
func (s KVStore) Lock() Lock { return Single(&kvStore{s}) }

type kvStore struct{ spec KVStore }

func (s *kvStore) Name() string     { return s.spec.Kind + "/" + s.spec.Key }
func (s *kvStore) Location() string { return s.spec.Location }

func (s *kvStore) Dial(fresh bool) Conn {
	kv, hangUp := s.spec.Connect(fresh)
	return &kvConn{kv: kv, key: s.spec.Key, hangUp: hangUp}
}

func (s *kvStore) Sibling(suffix string) (Store, error) {
	spec := s.spec
	if spec.Key += "." + suffix; spec.MaxKey != 0 && len(spec.Key) > spec.MaxKey {
		return nil, fmt.Errorf("%s leaves no room for the suffix .%s; shorten it by %d bytes", s.Name(), suffix, len(spec.Key)-spec.MaxKey)
	}
	return &kvStore{spec}, nil
}
