package etcd

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/clockx"
)

// freshFor is how long a client will do for locks that suspect their own. They
// tend to do so together.
const freshFor = time.Second

// pool is what the locks with the same configuration share.
type pool struct {
	config clientv3.Config
	login  login
	clock  clockx.Monotonic
	// lastSeen spares the standbys of one process asking for the same lease's TTL.
	lastSeen lastGrant

	mu   sync.Mutex
	made uint64
	// open is ordered by age.
	open []*sharedClient
	// stores counts those that have a connection, and crew is nil while there are none.
	stores int
	crew   *crew
	leases map[time.Duration]*lease
	claims map[claimKey]*upkeep
}

// crew is the goroutines that work for the whole pool.
type crew struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
	wake   chan struct{}
}

type sharedClient struct {
	*client
	crew   *crew
	serial uint64
	born   time.Duration
	// answered is when it last carried a transaction.
	answered atomic.Int64

	// These are guarded by pool.mu.
	users  int
	batch  *batch
	stream *stream
	grants map[time.Duration]*pendingGrant
}

// pools holds them weakly, so that one goes with the last of its locks.
var pools struct {
	sync.Mutex
	all []weak.Pointer[pool]
}

func poolFor(config clientv3.Config, login login) *pool {
	pools.Lock()
	defer pools.Unlock()
	pools.all = slices.DeleteFunc(pools.all, func(w weak.Pointer[pool]) bool { return w.Value() == nil })
	for _, w := range pools.all {
		if p := w.Value(); p != nil && p.login == login && sameConfig(p.config, config) {
			return p
		}
	}
	config.DialOptions = slices.Clone(config.DialOptions)
	p := &pool{config: config, login: login, clock: clockx.System(), leases: map[time.Duration]*lease{}, claims: map[claimKey]*upkeep{}}
	pools.all = append(pools.all, weak.Make(p))
	return p
}

// sameConfig goes by identity for what holds functions or state.
func sameConfig(a, b clientv3.Config) bool {
	if a.TLS != b.TLS || a.Logger != b.Logger || a.LogConfig != b.LogConfig ||
		!slices.EqualFunc(a.DialOptions, b.DialOptions, func(x, y grpc.DialOption) bool { return reflect.ValueOf(x).Comparable() && x == y }) {
		return false
	}
	a.DialOptions, b.DialOptions = nil, nil
	return reflect.DeepEqual(a, b)
}

// now counts a suspend, as native leases run on meanwhile.
func (p *pool) now() time.Duration { return p.clock.Elapsed() }

// join gives s the client that works best, or as its second one that it has never had. A new
// one is on the next endpoint: one on all of them would send a share of its calls to a
// member that is black-holed.
func (p *pool) join(s *store, fresh bool) *sharedClient {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.crew == nil {
		crew := &crew{wake: make(chan struct{}, 1)}
		crew.ctx, crew.cancel = context.WithCancel(context.Background())
		crew.Go(func() { p.keep(crew) })
		p.crew = crew
	}
	c := p.bestClient()
	another := fresh || s.conns > 0
	if c != nil && another {
		c = p.open[len(p.open)-1]
	}
	if c == nil || another && c.serial <= s.newestClient || fresh && p.now()-c.born > freshFor {
		endpoint := p.config.Endpoints[p.made%uint64(len(p.config.Endpoints))]
		p.made++
		c = &sharedClient{
			client: newClient(p.config, endpoint, p.login), crew: p.crew, serial: p.made, born: p.now(), grants: map[time.Duration]*pendingGrant{},
		}
		p.open = append(p.open, c)
	}
	s.newestClient = max(s.newestClient, c.serial)
	c.users++
	if s.conns++; s.conns == 1 {
		p.stores++
	}
	return c
}

// bestClient is the last to have answered, or nil if none is open.
func (p *pool) bestClient() (best *sharedClient) {
	for _, c := range p.open {
		if best == nil || c.answered.Load() >= best.answered.Load() {
			best = c
		}
	}
	return best
}

func (p *pool) leave(s *store, c *sharedClient) {
	p.mu.Lock()
	c.users--
	unused := c.users == 0
	if unused {
		p.open = slices.DeleteFunc(p.open, func(other *sharedClient) bool { return other == c })
	}
	if s.conns--; s.conns == 0 {
		p.stores--
	}
	var dismissed *crew
	var idle []int64
	if p.stores == 0 {
		dismissed, p.crew, idle = p.crew, nil, p.takeIdleLeases()
		dismissed.cancel()
	}
	p.mu.Unlock()
	if dismissed != nil {
		dismissed.Wait()
		revoke(c, idle)
	}
	if unused {
		c.close()
	}
}

// errand runs do for at most limit.
func (c *crew) errand(limit time.Duration, do func(context.Context)) {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	c.Go(func() {
		defer cancel()
		do(ctx)
	})
}

func (p *pool) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}
