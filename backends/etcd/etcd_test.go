package etcd_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestNewRefusesBadInput(t *testing.T) {
	one := []string{"127.0.0.1:2379"}
	for _, c := range []struct {
		config     clientv3.Config
		name, want string
	}{
		{clientv3.Config{Endpoints: one}, "", "has no name"},
		{clientv3.Config{Endpoints: one}, strings.Repeat("x", 1025), "1025 bytes; shorten it to 1024"},
		{clientv3.Config{}, "a", "Endpoints is empty"},
		{clientv3.Config{Endpoints: []string{one[0], " "}}, "a", "endpoint 2 of 2 is empty"},
		{clientv3.Config{Endpoints: []string{"127.0.0.1:1,127.0.0.1:2"}}, "a", "is a list"},
		{clientv3.Config{Endpoints: []string{"https://me:hunter2@127.0.0.1:2379"}}, "a", "holds a user or password"},
		{clientv3.Config{Endpoints: one, Password: "hunter2"}, "a", "no Username"},
		{clientv3.Config{Endpoints: one, Username: "me", Token: "hunter2"}, "a", "keep one way"},
	} {
		_, err := etcd.New(c.config, c.name)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLocationIgnoresTheOrderOfEndpoints(t *testing.T) {
	lock, err := etcd.New(clientv3.Config{Endpoints: []string{"127.0.0.1:2", " 127.0.0.1:1"}}, "a")
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:1,127.0.0.1:2", lock.Stores()[0].(driver.Locator).Location())
}

func TestLinksNoKubernetes(t *testing.T) {
	t.Parallel()
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "go.etcd.io/etcd/client/v3\n")
	assert.NotContains(t, string(packages), "k8s.io/")
	assert.NotContains(t, string(packages), "client/v3/concurrency")
}

func TestDialsAreLazyAndRotate(t *testing.T) {
	s := newSite(t)
	first, second := s.relay(shared.Members[0].Addr), s.relay(shared.Members[0].Addr)
	config := shared.Config(first.Addr(), " http://"+second.Addr()+"\n")
	config.Username, config.Password, config.RejectOldCluster = "me", "unused while authentication is off", true
	// A release follows shutdown, so the lock must outlive the caller's context.
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	config.Context = ended

	store := s.lock(config).Stores()[0]
	assert.Equal(t, "etcd/"+s.name, store.Name())
	conns := []driver.Conn{store.Dial(false), store.Dial(true), store.Dial(true)}
	assert.Zero(t, first.Stats().Accepted+second.Stats().Accepted)
	for _, conn := range conns {
		s.get(conn)
		s.get(conn)
		conn.Close()
	}
	assert.Equal(t, 2, first.Stats().Accepted)
	assert.Equal(t, 1, second.Stats().Accepted)
	s.until("the connections are closed", func() bool { return first.Stats().Open+second.Stats().Open == 0 })
}

func TestRefusedConnectionSaysSo(t *testing.T) {
	s := newSite(t)
	port, err := testenv.ReservePort()
	require.NoError(t, err)
	defer port.Release()
	for _, password := range []string{"", "hunter2"} {
		config := shared.Config(port.Addr())
		config.Username, config.Password = "me", password
		_, err := s.dialWith(config).Get(s.ctx)
		require.ErrorContains(t, err, "refused")
		assert.ErrorContains(t, err, port.Addr())
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// wire sees the unary calls of the clients that are made from its config.
type wire struct {
	mu    sync.Mutex
	calls []string
	// answer, if set, replaces the outcome of each transaction after it was made.
	answer error
	// refuse is a method that fails without being sent.
	refuse string
}

func (w *wire) config() clientv3.Config {
	config := shared.Config()
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := rpctypes.ErrGRPCTimeout
			if method != w.refuse {
				err = invoke(ctx, method, request, reply, cc, options...)
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.calls = append(w.calls, method)
			if w.answer != nil && method == pb.KV_Txn_FullMethodName {
				return w.answer
			}
			return err
		})}
	return config
}

func (w *wire) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.calls
	w.calls = nil
	return calls
}

func TestHandoverIsTwoTransactions(t *testing.T) {
	s := newSite(t)
	var w wire
	s.ctx = carry.WithCandidacy(s.ctx, true, timing.Default)
	leader, standby := s.acquired(s.dialWith(w.config())), s.claim(s.dialWith(w.config()))
	w.take()
	s.get(standby.conn)
	s.until("the standby has its lease", func() bool { return slices.Contains(w.take(), pb.Lease_LeaseGrant_FullMethodName) })
	sights := s.watch(standby.conn)
	require.Equal(t, driver.Held, (<-sights).State)
	w.take()

	require.NoError(t, leader.release())
	require.NoError(t, standby.acquire(<-sights))
	assert.Equal(t, []string{pb.KV_Txn_FullMethodName, pb.KV_Txn_FullMethodName}, w.take())
}

func TestFailedWritesAreNotSentAgain(t *testing.T) {
	s := newSite(t)
	// Left to itself, the client repeats a transaction that times out on the server.
	for _, answer := range []error{rpctypes.ErrGRPCDeadlineExceeded, rpctypes.ErrGRPCTimeout, rpctypes.ErrGRPCLeaderChanged} {
		w := &wire{answer: answer}
		err := s.claim(s.dialWith(w.config())).acquire(s.get(s.dial()))
		require.Error(t, err)
		assert.NotErrorIs(t, err, driver.ErrConflict, "the write was applied")
		assert.Equal(t, []string{pb.Lease_LeaseGrant_FullMethodName, pb.KV_Txn_FullMethodName}, w.take())
	}
}

func TestOverloadIsThrottling(t *testing.T) {
	s := newSite(t)
	w := &wire{answer: rpctypes.ErrGRPCRequestTooManyRequests}
	_, err := s.dialWith(w.config()).Get(s.ctx)
	require.ErrorAs(t, err, new(*driver.ThrottledError))
}
