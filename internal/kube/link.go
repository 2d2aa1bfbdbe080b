package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/transport"
)

// link is a set of sockets that share a fate, and the credentials sent over them.
type link struct {
	transport *Transport
	serial    uint64
	born      time.Time
	users     int // guarded by transport.mu

	mu sync.Mutex
	// pool stays nil if the configuration brings a RoundTripper that can't be copied.
	pool *pool
	// client is nil until the first request, and after the server refused its credentials.
	client *client
	// watches is by namespace.
	watches map[string]*watches
}

// client gives a RoundTripper an identity that can be compared.
type client struct{ http.RoundTripper }

func (l *link) roundTrip(request *http.Request) (*http.Response, error) {
	c, err := l.ready()
	if err != nil {
		return nil, err
	}
	response, err := c.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		l.reloadCredentials(c)
	}
	return response, err
}

// reloadCredentials makes the next request read its files again. client-go would
// go on sending a stale token for a minute, and a stale certificate for five.
func (l *link) reloadCredentials(refused *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != refused {
		return
	}
	l.client = nil
	if l.pool != nil && l.transport.config.CertFile != "" {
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
	config, err := l.transport.config.TransportConfig()
	if err != nil {
		return nil, err
	}
	dialer, err := dialerFor(config)
	if err != nil {
		return nil, err
	}
	base := config.Transport
	if dialer != nil {
		if l.pool == nil {
			l.pool = newPool(l.transport.server)
		}
		l.pool.setDialer(dialer)
		base = l.pool
	}
	wrapped, err := transport.HTTPWrappersForConfig(config, base)
	if l.transport.config.ExecProvider != nil || l.transport.config.AuthProvider != nil {
		wrapped = abandonable{wrapped}
	}
	return wrapped, err
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pool != nil {
		l.pool.close()
	}
}

// dialerFor returns what opens config's connections, or nil if that is out of our hands.
func dialerFor(config *transport.Config) (*http.Transport, error) {
	if config.Transport != nil {
		if config.HasCA() || config.HasCertAuth() || config.HasCertCallback() || config.TLS.Insecure {
			return nil, errors.New("it has both a Transport and TLS settings, which that Transport would ignore; remove one")
		}
		return copyOf(config.Transport), nil
	}
	tlsConfig, err := transport.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	// client-go would leave a bad pair of files to fail each handshake.
	if config.HasCertAuth() {
		if _, err := tls.X509KeyPair(config.TLS.CertData, config.TLS.KeyData); err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
	}
	protocols := config.TLS.NextProtos
	dialer := &http.Transport{
		Proxy:               config.Proxy,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 30 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   os.Getenv("DISABLE_HTTP2") == "" && (len(protocols) == 0 || slices.Contains(protocols, "h2")),
		// Nothing else would end a quiet watch on a dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 15 * time.Second},
	}
	if dialer.Proxy == nil {
		dialer.Proxy = http.ProxyFromEnvironment
	}
	if config.DialHolder != nil {
		dialer.DialContext = config.DialHolder.Dial
	}
	return dialer, nil
}

func copyOf(custom http.RoundTripper) *http.Transport {
	original, ok := custom.(*http.Transport)
	if !ok {
		return nil
	}
	dialer := original.Clone()
	// The original's HTTP/2 hook would hand our connections to its own pool.
	if original.TLSNextProto["h2"] != nil {
		dialer.TLSNextProto, dialer.ForceAttemptHTTP2 = nil, true
	}
	return dialer
}

// abandonable ends a request with its context even while a credential plugin,
// which knows no context, is running.
type abandonable struct{ next http.RoundTripper }

func (a abandonable) RoundTrip(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	ctx, results := request.Context(), make(chan result)
	go func() {
		response, err := a.next.RoundTrip(request)
		select {
		case results <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.response, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
