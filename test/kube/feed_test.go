package kube_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// The first eight Leases in a namespace have watches of their own.
const alone, shards = 8, 12

// shard is one of many held Leases on one transport.
type shard struct {
	place
	store  driver.Store
	conn   driver.Conn
	holder claim
	held   driver.Observation
	latest atomic.Pointer[driver.Observation]
	ended  atomic.Bool
	// reading is held while a state is delivered.
	reading sync.Mutex
	stop    func()
}

func shardPlaces(t *testing.T) (places []place, names []string) {
	namespace := isolatedPlace(t, kuberecord.Lease).namespace
	for range shards {
		p := newPlace(t, kuberecord.Lease)
		p.namespace = namespace
		places, names = append(places, p), append(names, p.name)
	}
	return places, names
}

type watchCounter struct {
	http.RoundTripper
	watches *atomic.Int64
}

func (c watchCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") {
		c.watches.Add(1)
	}
	return c.RoundTripper.RoundTrip(r)
}

// watchShards acquires every Lease first, so that late watches must be told of the past.
func watchShards(t *testing.T, places []place, config *rest.Config) (all []*shard, watches *atomic.Int64) {
	watches = new(atomic.Int64)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return watchCounter{next, watches} })
	shared, err := lease.NewTransport(config)
	require.NoError(t, err)
	for _, p := range places {
		s := &shard{place: p, store: p.lock(config, lease.WithTransport(shared)).Stores()[0], holder: newClaim()}
		s.dial(false)
		s.held = s.holder.acquire(t, s.conn)
		all = append(all, s)
	}
	for _, s := range all {
		s.watch()
	}
	return all, watches
}

func (s *shard) dial(fresh bool) {
	s.conn = s.store.Dial(fresh)
	s.t.Cleanup(s.conn.Close)
}

func (s *shard) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	conn := s.conn
	s.latest.Store(nil)
	s.ended.Store(false)
	watching.Go(func() {
		defer s.ended.Store(true)
		_ = conn.(driver.Watcher).Watch(ctx, func(seen driver.Observation) {
			s.reading.Lock()
			defer s.reading.Unlock()
			s.latest.Store(&seen)
		})
	})
	s.stop = func() {
		cancel()
		watching.Wait()
	}
	s.t.Cleanup(s.stop)
	s.awaitHeld()
}

func (s *shard) renew() {
	var err error
	s.held, err = s.conn.Renew(s.t.Context(), s.held, s.holder.write(false))
	require.NoError(s.t, err)
}

func (s *shard) awaitHeld() {
	eventually(s.t, "the watch has the latest write", func() bool {
		seen := s.latest.Load()
		return seen != nil && seen.Equal(&s.held.Record)
	})
}

func TestManyLeasesShareAWatch(t *testing.T) {
	leavesNoGoroutines(t)
	places, _ := shardPlaces(t)
	all, watches := watchShards(t, places, server.Admin())
	for _, s := range all {
		s.renew()
		s.awaitHeld()
	}
	assert.EqualValues(t, alone+1, watches.Load())

	stuck, other := all[alone], all[alone+1]
	stuck.reading.Lock()
	for range 40 {
		stuck.renew()
	}
	other.renew()
	other.awaitHeld()
	stuck.reading.Unlock()
	stuck.awaitHeld()

	// The lock that opened the shared watch leaves, and comes back for a better one.
	stuck.stop()
	require.NoError(t, other.delete())
	eventually(t, "the deletion is seen", func() bool { return other.latest.Load().State == driver.Absent })
	stuck.watch()
	assert.EqualValues(t, alone+2, watches.Load())
}

func TestTheSharedWatchMovesToANewConnectionWithAllItsLocks(t *testing.T) {
	leavesNoGoroutines(t)
	wire, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	t.Cleanup(wire.Close)
	places, _ := shardPlaces(t)
	all, watches := watchShards(t, places, testenv.Via(server.Admin(), wire.Addr()))

	wire.Silence()
	first := all[alone]
	first.stop()
	first.dial(true)
	first.watch()
	// The others haven't dialled, so these pass only if they were taken along.
	for _, s := range all[alone+1:] {
		eventually(t, "the watch on the old connection ends", s.ended.Load)
		s.watch()
		s.renew()
		s.awaitHeld()
	}
	assert.EqualValues(t, alone+2, watches.Load())
}

func TestLeasesAllowedByNameAreWatchedByName(t *testing.T) {
	t.Parallel()
	places, names := shardPlaces(t)
	for _, p := range places {
		require.NoError(t, p.create(object{}))
	}
	all, watches := watchShards(t, places, places[0].user(rules(testenv.AllVerbs), names...).Config())
	for _, s := range all {
		s.renew()
		s.awaitHeld()
	}
	assert.EqualValues(t, shards+1, watches.Load(), "the namespace is tried once")
}

func TestLeasesAmongManyOthersAreWatchedByName(t *testing.T) {
	t.Parallel()
	places, _ := shardPlaces(t)
	for range 5 * shards {
		other := newPlace(t, kuberecord.Lease)
		other.namespace = places[0].namespace
		require.NoError(t, other.create(object{}))
	}
	all, watches := watchShards(t, places, server.Admin())
	eventually(t, "each has its own watch", func() bool { return watches.Load() >= shards+1 })
	for _, s := range all {
		s.renew()
		s.awaitHeld()
	}
	all[alone].stop()
	all[alone].watch()
	assert.EqualValues(t, shards+2, watches.Load(), "the namespace is tried once")
}
