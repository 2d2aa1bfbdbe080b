package kube

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// pool sends each request once, on a connection with room for it. Unlike an
// http.Transport it dials one at a time, so a burst of requests shares one
// HTTP/2 connection until that is full, and it can close those that are in use.
type pool struct {
	// turn is held while dialling.
	turn chan struct{}

	mu     sync.Mutex
	dialer *http.Transport
	conns  []pooled
	closed bool
}

// pooled knows its origin, since the application's wrapper may redirect a request.
type pooled struct {
	*http.ClientConn
	origin string
}

func newPool() *pool { return &pool{turn: make(chan struct{}, 1)} }

func origin(request *http.Request) string { return request.URL.Scheme + "://" + request.URL.Host }

// address always has a port, so that one server has one spelling.
func address(server *url.URL) string {
	port := "443"
	if server.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(server.Hostname()), cmp.Or(server.Port(), port))
}

func (p *pool) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	conn, _ := p.reserve(request)
	if conn == nil {
		var err error
		if conn, err = p.dial(request); err != nil {
			return nil, err
		}
	}
	return conn.RoundTrip(request)
}

// reserve returns a connection with a place held on it, or else the means to open one.
func (p *pool) reserve(request *http.Request) (*http.ClientConn, *http.Transport) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(conn pooled) bool { return conn.Err() != nil })
	for _, conn := range p.conns {
		if conn.origin == origin(request) && conn.Reserve() == nil {
			return conn.ClientConn, nil
		}
	}
	return nil, p.dialer
}

func (p *pool) dial(request *http.Request) (*http.ClientConn, error) {
	ctx := context.WithValue(request.Context(), dialledFor{}, request)
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, dialer := p.reserve(request)
	if conn != nil {
		return conn, nil
	}
	conn, err := dialer.NewClientConn(ctx, request.URL.Scheme, address(request.URL))
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err = conn.Reserve(); p.closed {
		err = net.ErrClosed
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	p.conns = append(p.conns, pooled{conn, origin(request)})
	return conn, nil
}

// dialledFor is the context's key for the request that needs a new connection.
type dialledFor struct{}

// setDialer takes dialer over.
func (p *pool) setDialer(dialer *http.Transport) {
	if proxy := dialer.Proxy; proxy != nil {
		// NewClientConn makes up a request whose host has lost its port and
		// brackets, which NO_PROXY then fails to match.
		dialer.Proxy = func(madeUp *http.Request) (*url.URL, error) {
			return proxy(madeUp.Context().Value(dialledFor{}).(*http.Request))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialer = dialer
}

// closeAll ends the open connections. Later requests open new ones.
func (p *pool) closeAll() {
	p.mu.Lock()
	conns := p.conns
	p.conns = nil
	p.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Close()
	}
}

// close also turns away a request that was abandoned before it had dialled.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeAll()
}
