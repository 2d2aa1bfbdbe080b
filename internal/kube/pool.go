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
	scheme, address string
	// turn is held while dialling.
	turn chan struct{}

	mu     sync.Mutex
	dialer *http.Transport
	conns  []*http.ClientConn
	closed bool
}

func newPool(server *url.URL) *pool {
	return &pool{scheme: server.Scheme, address: address(server), turn: make(chan struct{}, 1)}
}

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
	conn, _ := p.reserve()
	if conn == nil {
		var err error
		if conn, err = p.dial(request.Context()); err != nil {
			return nil, err
		}
	}
	return conn.RoundTrip(request)
}

// reserve returns a connection with a place held on it, or else the means to open one.
func (p *pool) reserve() (*http.ClientConn, *http.Transport) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(conn *http.ClientConn) bool { return conn.Err() != nil })
	for _, conn := range p.conns {
		if conn.Reserve() == nil {
			return conn, nil
		}
	}
	return nil, p.dialer
}

func (p *pool) dial(ctx context.Context) (*http.ClientConn, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, dialer := p.reserve()
	if conn != nil {
		return conn, nil
	}
	conn, err := dialer.NewClientConn(ctx, p.scheme, p.address)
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
	p.conns = append(p.conns, conn)
	return conn, nil
}

func (p *pool) setDialer(dialer *http.Transport) {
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
