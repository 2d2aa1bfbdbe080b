package relay_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/leasehold/leasehold/test/rig/relay"
)

const (
	moment   = 150 * time.Millisecond
	patience = 30 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// wire is a relay with both ends in the test's hands.
type wire struct {
	*relay.TCP
	t        *testing.T
	listener net.Listener
}

func newWire(t *testing.T) wire {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r, err := relay.NewTCP(listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return wire{r, t, listener}
}

func (w wire) keep(conn net.Conn, err error) net.Conn {
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (w wire) connect() (client, server net.Conn) {
	return w.keep(net.Dial("tcp", w.Addr())), w.keep(w.listener.Accept())
}

func (w wire) send(conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(w.t, err)
}

func (w wire) read(conn net.Conn, n int, within time.Duration) (string, error) {
	require.NoError(w.t, conn.SetReadDeadline(time.Now().Add(within)))
	buffer := make([]byte, n)
	_, err := io.ReadFull(conn, buffer)
	return string(buffer), err
}

func (w wire) expect(conn net.Conn, want string) {
	got, err := w.read(conn, len(want), patience)
	require.NoError(w.t, err)
	assert.Equal(w.t, want, got)
}

func (w wire) expectSilence(conn net.Conn) {
	_, err := w.read(conn, 1, moment)
	require.ErrorIs(w.t, err, os.ErrDeadlineExceeded)
}

func (w wire) expectEnd(conn net.Conn) {
	_, err := w.read(conn, 1, patience)
	require.Error(w.t, err)
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded)
}

func TestDelayIsOneWayAndKeepsOrder(t *testing.T) {
	w := newWire(t)
	client, server := w.connect()
	w.Delay(moment, relay.Forever)
	sent := time.Now()
	w.send(client, "first")
	w.send(client, "second")
	w.send(server, "never")
	w.expect(server, "firstsecond")
	assert.GreaterOrEqual(t, time.Since(sent), moment)
	w.expectSilence(client)
	assert.Equal(t, relay.Stats{Accepted: 1, Open: 1, BytesToServer: 11}, w.Stats())
}

func TestCutHoldsEverythingUntilHealed(t *testing.T) {
	w := newWire(t)
	client, server := w.connect()
	w.Cut()
	w.send(client, "request")
	w.send(server, "reply")
	late := w.keep(net.Dial("tcp", w.Addr()))
	w.send(late, "late")
	w.expectSilence(server)
	w.expectSilence(client)
	w.Heal()
	w.expect(server, "request")
	w.expect(client, "reply")
	w.expect(w.keep(w.listener.Accept()), "late")
}

func TestSilenceSparesNewConnections(t *testing.T) {
	w := newWire(t)
	oldClient, oldServer := w.connect()
	w.Silence()
	w.send(oldClient, "lost")
	client, server := w.connect()
	w.send(client, "heard")
	w.expect(server, "heard")
	w.expectSilence(oldServer)
	require.NoError(t, oldServer.Close())
	w.expectSilence(oldClient)
}

func TestRefuseBreaksOldAndNewConnections(t *testing.T) {
	w := newWire(t)
	client, server := w.connect()
	w.Refuse()
	w.expectEnd(client)
	w.expectEnd(server)
	if refused, err := net.Dial("tcp", w.Addr()); err == nil { // the reset may already fail the dial
		w.expectEnd(w.keep(refused, nil))
	}
	w.Heal()
	client, server = w.connect()
	w.send(server, "back")
	w.expect(client, "back")
}

func TestCloseFollowsTheLastBytes(t *testing.T) {
	w := newWire(t)
	client, server := w.connect()
	w.Delay(moment, 0)
	w.send(client, "bye")
	require.NoError(t, client.Close())
	w.expect(server, "bye")
	w.expectEnd(server)
	assert.Eventually(t, func() bool { return w.Stats().Open == 0 }, patience, time.Millisecond)
}
