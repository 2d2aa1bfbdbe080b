package measure

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// blackHole is a wire that can be cut for long. Unlike relay.TCP it forgets a connection that
// the client gives up meanwhile, as a network does: ten minutes of those would use up the descriptors.
type blackHole struct {
	listener net.Listener
	target   string
	// cut is locked for as long as nothing passes.
	cut sync.RWMutex
}

func newBlackHole(target string) (*blackHole, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &blackHole{listener: listener, target: target}
	go func() {
		for {
			switch client, err := listener.Accept(); {
			case err == nil:
				go b.serve(client)
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(10 * time.Millisecond) // out of descriptors
			}
		}
	}()
	return b, nil
}

func (b *blackHole) Addr() string { return b.listener.Addr().String() }
func (b *blackHole) Close()       { _ = b.listener.Close() }
func (b *blackHole) Cut()         { b.cut.Lock() }
func (b *blackHole) Heal()        { b.cut.Unlock() }

func (b *blackHole) awaitHeal() {
	b.cut.RLock()
	defer b.cut.RUnlock()
}

func (b *blackHole) serve(client net.Conn) {
	open, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	context.AfterFunc(open, func() { _ = client.Close() })
	sent := readAhead(open, client, giveUp)
	b.awaitHeal()
	server, err := new(net.Dialer).DialContext(open, "tcp", b.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		defer giveUp()
		b.deliver(client, readAhead(open, server, func() {}))
	}()
	b.deliver(server, sent)
}

func (b *blackHole) deliver(to io.Writer, chunks <-chan []byte) {
	for chunk := range chunks {
		b.awaitHeal()
		if _, err := to.Write(chunk); err != nil {
			return
		}
	}
}

// readAhead notices the end of from even while nobody takes the chunks.
func readAhead(ctx context.Context, from io.Reader, ended func()) <-chan []byte {
	chunks := make(chan []byte, 64)
	go func() {
		defer close(chunks)
		defer ended()
		for {
			chunk := make([]byte, 2<<10)
			n, err := from.Read(chunk)
			if err != nil {
				return
			}
			select {
			case chunks <- chunk[:n]:
			case <-ctx.Done():
				return
			}
		}
	}()
	return chunks
}
