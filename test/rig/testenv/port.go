package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is down.
const firstPort, portCount = 20000, 12000

// Port is a loopback TCP port set aside for a server that is yet to start.
type Port struct {
	Number int
	// The UDP port of the same number tells other test processes to keep off,
	// and is freed by the kernel however we exit.
	marker net.PacketConn
}

// ReservePort finds a free port that no other caller gets until Release.
func ReservePort() (*Port, error) {
	var err error
	for range 100 {
		port := &Port{Number: firstPort + rand.IntN(portCount)}
		if port.marker, err = net.ListenPacket("udp", port.Addr()); err != nil {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", port.Addr()); err == nil {
			return port, listener.Close()
		}
		port.Release()
	}
	return nil, fmt.Errorf("no free loopback port: %w", err)
}

// Addr returns host:port.
func (p *Port) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Number)) }

// Release gives the port back.
func (p *Port) Release() { _ = p.marker.Close() }
