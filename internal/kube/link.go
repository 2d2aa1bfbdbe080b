package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// link is a set of sockets that share a fate, and the credentials sent over them.
type link struct {
	transport *Transport
	serial    uint64
	born      time.Time
	users     int // guarded by transport.mu
	// servedAt is its age at the last success.
	servedAt atomic.Int64

	// pool stays empty if the configuration brings a RoundTripper that can't be copied.
	pool *pool

	mu sync.Mutex
	// client is nil until the first request, and while its files are to be read again.
	client *client
}

// A link that one lock dialled serves the others as a fresh one for freshFor. One that
// a crowd is getting answers on does so for longer: then the server is slow, not gone,
// and the crowd's move to another link would add to its load.
const (
	freshFor, freshInCrowdFor = time.Second, 15 * time.Second
	crowd                     = 64
)

// freshFor reports whether l will do for a lock that was last given the link with that
// serial. The caller holds transport.mu.
func (l *link) freshFor(serial uint64) bool {
	age, served := time.Since(l.born), time.Duration(l.servedAt.Load())
	return l.serial > serial && age <= freshFor || l.users >= crowd && served != 0 && age-served <= freshFor && age <= freshInCrowdFor
}

// client gives a RoundTripper an identity that can be compared.
type client struct{ http.RoundTripper }

func (l *link) roundTrip(request *http.Request) (*http.Response, error) {
	c, err := l.ready()
	if err != nil {
		return nil, err
	}
	response, err := c.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		l.reload(c, false)
	} else if err == nil && response.StatusCode == http.StatusUnauthorized {
		l.reload(c, l.transport.config.CertFile != "")
	}
	return response, err
}

// reload makes the next request read its files again. client-go would go on with
// a stale token for a minute, a stale certificate for five, and a stale authority for good.
func (l *link) reload(refused *client, hangUp bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != refused {
		return
	}
	l.client = nil
	if hangUp {
		l.pool.closeAll()
	}
}

func (l *link) ready() (*client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		roundTripper, err := l.build()
		if err != nil {
			return nil, fmt.Errorf("the Kubernetes configuration can't be used: %w", err)
		}
		l.client = &client{roundTripper}
	}
	return l.client, nil
}

func (l *link) build() (http.RoundTripper, error) {
	// The application's wrapper is innermost, and is applied apart from client-go's.
	unwrapped := *l.transport.config
	unwrapped.WrapTransport = nil
	config, err := unwrapped.TransportConfig()
	if err != nil {
		return nil, err
	}
	dialer, err := dialerFor(config)
	if err != nil {
		return nil, err
	}
	base, wrap := config.Transport, l.transport.config.WrapTransport
	switch {
	case dialer != nil && wrap != nil:
		base = l.pool.behind(wrap, dialer)
	case dialer != nil:
		l.pool.setDialer(dialer)
		base = l.pool
	case wrap != nil:
		base = wrap(base)
	}
	return l.transport.plugin.authenticate(config, base)
}
