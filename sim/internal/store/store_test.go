package store_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
	"github.com/leasehold/leasehold/internal/etcdrules"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/sim/internal/store"
)

// live puts a simulated store behind the driver's interface, on real goroutines.
type live struct {
	mu      sync.Mutex
	store   store.Store
	watches []chan *driver.Observation
	stalled bool
	// shrinks is set for etcd.
	shrinks *etcdrules.Shrinks
	// renewed stands in for the etcd backend's background job.
	renewed func(etcdrules.Txn)
}

func (l *live) Name() string          { return "simulated" }
func (l *live) Dial(bool) driver.Conn { return l }
func (l *live) Close()                {}

func (l *live) changed(seen *driver.Observation) {
	for _, watch := range l.watches {
		watch <- seen
	}
}

func (l *live) do(change func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	return nil
}

func (l *live) call(ctx context.Context, op machine.Op, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	l.mu.Lock()
	if l.stalled {
		l.mu.Unlock()
		<-ctx.Done()
		return driver.Observation{}, ctx.Err()
	}
	defer l.mu.Unlock()
	if op == machine.Get {
		return *l.store.Get(), nil
	}
	if op == machine.Renew && l.shrinks != nil {
		admitted, err := l.shrinks.Admit(&basis, &w)
		if err != nil {
			return driver.Observation{}, err
		}
		basis = *admitted
		defer l.shrinks.Answered(new(etcdrules.Decide(etcdrules.Bump, &basis, &w)), false)
	}
	seen, err := l.store.Write(op, &basis, &w)
	if err != nil {
		return driver.Observation{}, err
	}
	if op == machine.Renew && l.renewed != nil {
		l.renewed(etcdrules.Decide(etcdrules.Bump, &basis, &w))
	}
	return *seen, nil
}

func (l *live) Get(ctx context.Context) (driver.Observation, error) {
	return l.call(ctx, machine.Get, driver.Observation{}, driver.Write{})
}

func (l *live) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return l.call(ctx, machine.Acquire, basis, w)
}

func (l *live) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return l.call(ctx, machine.Renew, basis, w)
}

func (l *live) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return l.call(ctx, machine.Release, basis, w)
}

func (l *live) LookBack(_ context.Context, claimed driver.Observation) (driver.Past, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.LookBack(&claimed)
}

func (l *live) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	watch := make(chan *driver.Observation, 10_000)
	_ = l.do(func() {
		l.watches = append(l.watches, watch)
		watch <- l.store.Get()
	})
	defer func() {
		_ = l.do(func() {
			l.watches = slices.DeleteFunc(l.watches, func(c chan *driver.Observation) bool { return c == watch })
		})
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case seen := <-watch:
			if seen == nil {
				return errors.New("disconnected")
			}
			deliver(*seen)
		}
	}
}

func (l *live) subject() locktest.Subject {
	return locktest.Subject{
		Store:      l,
		Delete:     func() error { return l.do(l.store.Delete) },
		Blank:      func() error { return l.do(l.store.Blank) },
		Edit:       func() error { return l.do(l.store.Edit) },
		Garble:     func(text string) error { return l.do(func() { l.store.Garble(text) }) },
		Disconnect: func() error { return l.do(func() { l.changed(nil) }) },
		Waive:      []locktest.Hook{locktest.Wipe},
		Stall:      func() error { return l.do(func() { l.stalled = true }) },
	}
}

func TestKube(t *testing.T) {
	for _, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
		t.Run(string(kind), func(t *testing.T) {
			locktest.TestStore(t, func(*testing.T) locktest.Subject {
				l := &live{}
				kube := store.NewKube(kind, l.changed)
				l.store = kube
				subject := l.subject()
				subject.Usurp = func(holder string) error {
					return l.do(func() { kube.Overwrite(clientgo.Record{Holder: holder, Seconds: 15}) })
				}
				return subject
			})
		})
	}
}

type liveEtcd struct {
	*live
	etcd *store.Etcd
}

func (l liveEtcd) Dial(bool) driver.Conn { return l }

func (l liveEtcd) Request(_ context.Context, basis driver.Observation, r *driver.Request) (driver.Observation, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen, err := l.etcd.Request(&basis, r)
	if err != nil {
		return driver.Observation{}, err
	}
	return *seen, nil
}

func TestEtcd(t *testing.T) {
	for name, vouches := range map[string]bool{"with the alive key": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			locktest.TestStore(t, func(*testing.T) locktest.Subject {
				l := &live{shrinks: &etcdrules.Shrinks{}}
				etcd := store.NewEtcd(l.changed)
				if l.store = etcd; vouches {
					l.renewed = func(t etcdrules.Txn) { _, _ = etcd.Commit(etcdrules.Restore(t)) }
				}
				subject := l.subject()
				subject.Store = liveEtcd{l, etcd}
				// No model of another library writes to etcd.
				subject.Waive = append(subject.Waive, locktest.Usurp)
				return subject
			})
		})
	}
}

// The simulated etcd skips the bytes, which would cost more than all the rest.
func TestEtcdRecordsAreThoseOfTheCodec(t *testing.T) {
	etcd := store.NewEtcd(func(*driver.Observation) {})
	w := driver.Write{Claim: driver.Claim{Holder: "a_1", Token: 7, Duration: time.Minute, MaxDuration: time.Hour, Acquired: time.Unix(1, 2)}, Time: time.Unix(3, 4)}
	w.Card = driver.Card{Address: "a:80", Priority: 1}
	for _, op := range []machine.Op{machine.Acquire, machine.Renew, machine.Release} {
		w.Seq++
		seen, err := etcd.Write(op, etcd.Get(), &w)
		require.NoError(t, err)
		want := etcdrecord.Parse(etcdrecord.Held(w, 0, ""))
		if op == machine.Release {
			want = etcdrecord.Parse(etcdrecord.Released(w, 0, ""))
		}
		want.Rest = seen.Rest
		assert.Equal(t, want, seen.Record, "%s", op)
	}
}

func TestRestoreRewindsRevisionsWithoutRepeatingThem(t *testing.T) {
	ignore := func(*driver.Observation) {}
	for _, s := range []store.Store{store.NewKube(kuberecord.Lease, ignore), store.NewEtcd(ignore)} {
		s.Garble("first")
		saved, restore := s.Get(), s.Backup()
		s.Garble("lost")
		lost := s.Get()
		restore()
		assert.Equal(t, saved, s.Get())
		assert.Less(t, s.Get().Revision, lost.Revision)
		s.Garble("other")
		_, err := s.Write(machine.Acquire, lost, &driver.Write{Claim: driver.Claim{Holder: "a_1"}, Seq: 1})
		assert.ErrorIs(t, err, driver.ErrConflict)
	}
}
