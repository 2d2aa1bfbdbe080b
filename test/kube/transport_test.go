package kube_test

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestThousandLocksShareATransport(t *testing.T) {
	leavesNoGoroutines(t)
	const locks = 1000
	wire := tcpRelay(t, server.Addr)
	// The administrator is exempt from priority and fairness, which would throttle these bursts.
	config := testenv.Via(server.Admin(), wire.Addr())
	shared, err := lease.NewTransport(config)
	require.NoError(t, err)
	p := newPlace(t, kuberecord.Lease)
	holder := newClaim()
	var stores []driver.Store
	var conns []driver.Conn
	for i := range locks {
		stores = append(stores, p.lock(config, lease.WithTransport(shared)).Stores()[0])
		conns = append(conns, stores[i].Dial(false))
	}
	held := holder.acquire(t, conns[0])

	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	var delivered atomic.Int64
	for _, conn := range conns {
		watching.Go(func() { _ = conn.(driver.Watcher).Watch(ctx, func(driver.Observation) { delivered.Add(1) }) })
	}
	eventually(t, "every watch is open", func() bool { return delivered.Load() == locks })
	_, err = conns[0].Renew(ctx, held, holder.write(false))
	require.NoError(t, err, "watches took every stream")
	eventually(t, "every watch saw the renewal", func() bool { return delivered.Load() == 2*locks })
	// No server allows fewer than 100 streams on a connection.
	const most = locks/100 + 1
	before := wire.Stats().Accepted
	assert.LessOrEqual(t, before, most)

	wire.Silence()
	// A crowd keeps a connection that has answered within a second.
	time.Sleep(time.Second)
	for _, store := range stores {
		conns = append(conns, store.Dial(true))
	}
	var reading sync.WaitGroup
	for _, conn := range conns[locks:] {
		reading.Go(func() {
			_, err := conn.Get(ctx)
			assert.NoError(t, err)
		})
	}
	reading.Wait()
	assert.LessOrEqual(t, wire.Stats().Accepted-before, 2*most, "fresh dials are shared")

	cancel()
	watching.Wait()
	for _, conn := range conns {
		conn.Close()
	}
	eventually(t, "the sockets close", func() bool { return wire.Stats().Open == 0 })
}

func TestFreshDialAvoidsASilentConnection(t *testing.T) {
	customTransport := func(config *rest.Config) *http.Transport {
		tlsConfig, err := rest.TLSConfigFor(config)
		require.NoError(t, err)
		config.TLSClientConfig = rest.TLSClientConfig{}
		return &http.Transport{TLSClientConfig: tlsConfig}
	}
	for name, adjust := range map[string]func(*rest.Config){
		"HTTP/2":                      func(*rest.Config) {},
		"HTTP/1.1":                    func(c *rest.Config) { c.NextProtos = []string{"http/1.1"} },
		"custom Transport":            func(c *rest.Config) { c.Transport = customTransport(c) },
		"custom Transport with x/net": func(c *rest.Config) { c.Transport = utilnet.SetTransportDefaults(customTransport(c)) },
	} {
		t.Run(name, func(t *testing.T) {
			leavesNoGoroutines(t)
			wire := tcpRelay(t, server.Addr)
			config := testenv.Via(full.Config(), wire.Addr())
			adjust(config)
			store := newPlace(t, kuberecord.Lease).lock(config).Stores()[0]
			old := store.Dial(false)
			newClaim().acquire(t, old)

			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_ = old.(driver.Watcher).Watch(ctx, func(driver.Observation) {
				get(t, old) // not held up by the watch
				wire.Silence()
				fresh := store.Dial(true)
				defer fresh.Close()
				_, err := fresh.Get(ctx)
				assert.NoError(t, err)
				cancel()
			})
			assert.ErrorIs(t, ctx.Err(), context.Canceled)
			old.Close()
			eventually(t, "the sockets close", func() bool { return wire.Stats().Open == 0 })
		})
	}
}

type countingTransport struct {
	http.RoundTripper
	requests *atomic.Int64
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return c.RoundTripper.RoundTrip(r)
}

func TestApplicationsRoundTrippersSeeTheRequests(t *testing.T) {
	t.Parallel()
	var wrapped, carried atomic.Int64
	config := full.Config()
	base, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	require.NoError(t, err)
	config.TLSClientConfig, config.Transport = rest.TLSClientConfig{}, countingTransport{base, &carried}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &wrapped} })
	get(t, newPlace(t, kuberecord.Lease).dial(config))
	assert.EqualValues(t, 1, wrapped.Load())
	assert.EqualValues(t, 1, carried.Load())
}

func TestWrapperMayInstallATunnel(t *testing.T) {
	var requests atomic.Int64
	same := func(t *http.Transport) *http.Transport { return t }
	for name, c := range map[string]struct {
		choose        func(*http.Transport) *http.Transport
		wraps, hidden bool
	}{
		"changed":             {choose: same},
		"changed and wrapped": {choose: same, wraps: true},
		"cloned":              {choose: (*http.Transport).Clone},
		"cloned and wrapped":  {choose: (*http.Transport).Clone, wraps: true, hidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct, tunnel := tcpRelay(t, server.Addr), tcpRelay(t, server.Addr)
			config := testenv.Via(full.Config(), direct.Addr())
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				given, ok := next.(*http.Transport)
				if !ok {
					return next
				}
				chosen := c.choose(given)
				chosen.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
					return new(net.Dialer).DialContext(ctx, network, tunnel.Addr())
				}
				if c.wraps {
					return countingTransport{chosen, &requests}
				}
				return chosen
			})
			store := newPlace(t, kuberecord.Lease).lock(config).Stores()[0]
			old := store.Dial(false)
			newClaim().acquire(t, old)
			require.Zero(t, direct.Stats().Accepted)

			ctx, cancel := context.WithCancel(t.Context())
			_ = old.(driver.Watcher).Watch(ctx, func(driver.Observation) {
				get(t, old)
				cancel()
			})
			if !c.hidden {
				assert.Equal(t, 1, tunnel.Stats().Accepted, "HTTP/2 carries a watch and a read together")
			}
			tunnel.Silence()
			fresh := store.Dial(true)
			get(t, fresh)
			fresh.Close()
			old.Close()
			if !c.hidden {
				eventually(t, "the sockets close", func() bool { return tunnel.Stats().Open == 0 })
			}
		})
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestWrapperMayRedirectRequests(t *testing.T) {
	t.Parallel()
	first, second := tcpRelay(t, server.Addr), tcpRelay(t, server.Addr)
	config, redirect := testenv.Via(full.Config(), first.Addr()), false
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r = r.Clone(r.Context()); redirect {
				r.URL.Host = second.Addr()
			}
			return next.RoundTrip(r)
		})
	})
	conn := newPlace(t, kuberecord.Lease).dial(config)
	get(t, conn)
	redirect = true
	get(t, conn)
	assert.Equal(t, 1, second.Stats().Accepted)
}

func TestCloseEndsAHandshakeThatWasGivenUp(t *testing.T) {
	leavesNoGoroutines(t)
	wire := tcpRelay(t, server.Addr)
	wire.Cut()
	conn := newPlace(t, kuberecord.Lease).lock(testenv.Via(full.Config(), wire.Addr())).Stores()[0].Dial(false)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := conn.Get(ctx)
	require.Error(t, err)
	conn.Close()
	wire.Heal()
	eventually(t, "the socket closes", func() bool { return wire.Stats().Open == 0 })
}
