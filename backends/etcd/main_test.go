package etcd_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// patience only delays the report of a failure.
const patience = time.Minute

// shared serves the tests that do nothing to the server itself.
var (
	shared *testenv.Etcd
	serial atomic.Uint64
)

func TestMain(m *testing.M) {
	if testenv.Short() {
		os.Exit(m.Run())
	}
	var err error
	if shared, err = testenv.StartEtcd(testenv.EtcdOptions{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	shared.Close()
	if err := goleak.Find(); status == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// site is one lock on one cluster, and an administrator's view of it.
type site struct {
	*testing.T
	cluster *testenv.Etcd
	admin   *clientv3.Client
	name    string
	ctx     context.Context
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, shared)
}

// ownSite has a cluster to itself.
func ownSite(t *testing.T, options testenv.EtcdOptions) *site {
	testenv.NeedsServers(t)
	t.Parallel()
	cluster, err := testenv.StartEtcd(options)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return siteOn(t, cluster)
}

func siteOn(t *testing.T, cluster *testenv.Etcd) *site {
	testenv.NeedsServers(t)
	admin, err := clientv3.New(cluster.Config())
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	return &site{T: t, cluster: cluster, admin: admin, name: fmt.Sprintf("/locks/%d-test", serial.Add(1)), ctx: ctx}
}

// named is another lock on the same cluster.
func (s *site) named(name string) *site {
	other := *s
	other.name = name
	return &other
}

func (s *site) lock(config clientv3.Config) driver.Lock {
	lock, err := etcd.New(config, s.name)
	require.NoError(s, err)
	return lock
}

func (s *site) dial() driver.Conn { return s.dialWith(s.cluster.Config()) }

func (s *site) dialWith(config clientv3.Config) driver.Conn {
	conn := s.lock(config).Stores()[0].Dial(false)
	s.Cleanup(conn.Close)
	return conn
}

func (s *site) relay(target string) *relay.TCP {
	r, err := relay.NewTCP(target)
	require.NoError(s, err)
	s.Cleanup(r.Close)
	return r
}

func (s *site) get(conn driver.Conn) driver.Observation {
	s.Helper()
	seen, err := conn.Get(s.ctx)
	require.NoError(s, err)
	return seen
}

func (s *site) do(op clientv3.Op) clientv3.OpResponse {
	s.Helper()
	response, err := s.admin.Do(s.ctx, op)
	require.NoError(s, err)
	return response
}

func (s *site) revision() int64 { return s.do(clientv3.OpGet(s.name)).Get().Header.Revision }

// aliveLease is zero if there is no alive key.
func (s *site) aliveLease() clientv3.LeaseID {
	for _, kv := range s.do(clientv3.OpGet(s.name + ".alive")).Get().Kvs {
		return clientv3.LeaseID(kv.Lease)
	}
	return 0
}

func (s *site) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "still waiting until %s", what)
	}
}

// throughout polls check for a while.
func throughout(d time.Duration, check func()) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		check()
	}
}

// claim writes through the driver, as an elector would.
type claim struct {
	site *site
	conn driver.Conn
	last driver.Write
	seen driver.Observation
}

func (s *site) claim(conn driver.Conn) *claim {
	id := serial.Add(1)
	return &claim{site: s, conn: conn, last: driver.Write{Claim: driver.Claim{
		Holder: fmt.Sprintf("pod_%016x", id), Token: id, Duration: 15 * time.Second, Period: 100 * time.Millisecond, Acquired: time.Now(),
	}}}
}

func (s *site) acquired(conn driver.Conn) *claim {
	s.Helper()
	c := s.claim(conn)
	require.NoError(s, c.acquire(s.get(conn)))
	return c
}

func (c *claim) write(do func(context.Context, driver.Observation, driver.Write) (driver.Observation, error), basis driver.Observation) error {
	c.last.Seq++
	c.last.Time = time.Now()
	seen, err := do(c.site.ctx, basis, c.last)
	if err == nil {
		c.seen = seen
	}
	return err
}

func (c *claim) acquire(basis driver.Observation) error { return c.write(c.conn.Acquire, basis) }
func (c *claim) renew() error                           { return c.write(c.conn.Renew, c.seen) }
func (c *claim) release() error                         { return c.write(c.conn.Release, c.seen) }

// settle renews until the alive key vouches for the claim.
func (c *claim) settle() *claim {
	c.site.Helper()
	c.site.until("the claim is alive", func() bool {
		require.NoError(c.site, c.renew())
		return c.seen.Alive
	})
	return c
}
