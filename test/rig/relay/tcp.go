// Package relay injects faults between a candidate and its store: [TCP] into
// the byte stream, under any protocol, and [Kube] into single requests.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/test/rig/proc"
)

// TCP forwards connections from a loopback port to one server.
type TCP struct {
	target   string
	listener *net.TCPListener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	toServer, toClient direction

	mu       sync.Mutex
	links    map[*link]struct{}
	accepted int
	refusing bool
	healed   chan struct{} // not nil while cut
}

type direction struct{ delay, bytes atomic.Int64 }

// link is one client's connection.
type link struct {
	client *net.TCPConn
	cancel context.CancelFunc
	silent atomic.Bool
}

// Stats counts a relay's connections, ever accepted and now open, and the bytes it delivered.
type Stats struct {
	Accepted, Open               int
	BytesToServer, BytesToClient int64
}

// NewTCP starts a relay to the host:port target. The caller must Close it.
func NewTCP(target string) (*TCP, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	r := &TCP{target: target, listener: listener, links: map[*link]struct{}{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(r.accept)
	return r, nil
}

// Addr returns the host:port for clients.
func (r *TCP) Addr() string { return r.listener.Addr().String() }

// Close ends the relay and its connections.
func (r *TCP) Close() {
	r.cancel()
	_ = r.listener.Close()
	r.running.Wait()
}

// Delay holds back the bytes that arrive from now on. Handshakes pay it too.
func (r *TCP) Delay(toServer, toClient time.Duration) {
	r.toServer.delay.Store(int64(toServer))
	r.toClient.delay.Store(int64(toClient))
}

// Cut is a partition: nothing passes, on old connections or new, and nobody is
// told. After Heal the bytes held back arrive late, as TCP would resend them.
func (r *TCP) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.healed == nil {
		r.healed = make(chan struct{})
	}
}

// Silence drops everything on the open connections for good, as a NAT that
// forgot them would. New connections work.
func (r *TCP) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.silent.Store(true)
	}
}

// Reset breaks the open connections. New connections work.
func (r *TCP) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.reset()
	}
}

// Refuse resets the open connections, and every new one until Heal.
func (r *TCP) Refuse() {
	r.mu.Lock()
	r.refusing = true
	r.mu.Unlock()
	r.Reset()
}

// Heal undoes Cut, Refuse and Delay.
func (r *TCP) Heal() {
	r.Delay(0, 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing = false
	if r.healed != nil {
		close(r.healed)
		r.healed = nil
	}
}

// Stats returns the counts so far.
func (r *TCP) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Stats{Accepted: r.accepted, Open: len(r.links), BytesToServer: r.toServer.bytes.Load(), BytesToClient: r.toClient.bytes.Load()}
}

func (r *TCP) accept() {
	for r.ctx.Err() == nil {
		client, err := r.listener.AcceptTCP()
		if err != nil {
			proc.Sleep(r.ctx, 10*time.Millisecond) // out of descriptors, or closing
			continue
		}
		ctx, cancel := context.WithCancel(r.ctx)
		l := &link{client: client, cancel: cancel}
		r.mu.Lock()
		r.accepted++
		r.links[l] = struct{}{}
		if r.refusing {
			l.reset()
		}
		r.mu.Unlock()
		r.running.Go(func() {
			r.serve(ctx, l)
			cancel()
			_ = client.Close()
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.links, l)
		})
	}
}

func (r *TCP) serve(ctx context.Context, l *link) {
	if r.awaitHealed(ctx) != nil {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", r.target)
	if err != nil {
		l.reset()
		return
	}
	// Closing both frees a write that is blocked on a full buffer.
	context.AfterFunc(ctx, func() { _, _ = server.Close(), l.client.Close() })
	r.running.Go(func() {
		r.forward(ctx, l, &r.toClient, l.client, server)
		if !l.silent.Load() {
			l.cancel()
		}
	})
	r.forward(ctx, l, &r.toServer, server, l.client)
}

func (r *TCP) forward(ctx context.Context, l *link, d *direction, dst io.Writer, src io.Reader) {
	delay := func() time.Duration { return time.Duration(d.delay.Load()) }
	// However the stream ends, the other side learns of it by the close.
	_ = delayedCopy(ctx, src, delay, func(data []byte) error {
		if err := r.awaitHealed(ctx); err != nil || l.silent.Load() {
			return err
		}
		d.bytes.Add(int64(len(data)))
		_, err := dst.Write(data)
		return err
	})
}

func (r *TCP) awaitHealed(ctx context.Context) error {
	r.mu.Lock()
	healed := r.healed
	r.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *link) reset() {
	_ = l.client.SetLinger(0) // makes the close a reset
	_ = l.client.Close()
	l.cancel()
}
