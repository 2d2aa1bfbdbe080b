package operator_test

import (
	"context"
	"log"
	"maps"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/operator"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
	// moment is how long something that must not happen is given to.
	moment = 300 * time.Millisecond
)

var kube *testenv.Kube

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	if testenv.Short() {
		os.Exit(m.Run())
	}
	var err error
	if kube, err = testenv.StartKube(testenv.KubeOptions{}); err != nil {
		log.Fatal(err)
	}
	defer kube.Close()
	m.Run()
}

// site is a namespace on the real server, and a lock that a test can break.
type site struct {
	*testing.T
	options ctrl.Options
	client  client.Client
	lock    *memory.Lock
}

func newSite(t *testing.T) *site {
	testenv.NeedsServers(t)
	t.Parallel()
	namespace, err := kube.Namespace()
	require.NoError(t, err)
	c, err := client.New(kube.Admin(), client.Options{})
	require.NoError(t, err)
	return &site{T: t, client: client.NewNamespacedClient(c, namespace), lock: memory.New(namespace), options: ctrl.Options{
		LeaderElection: true, LeaderElectionID: namespace, LeaderElectionNamespace: namespace,
		LeaseDuration: new(4 * time.Second), RenewDeadline: new(2500 * time.Millisecond), RetryPeriod: new(200 * time.Millisecond),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}}
}

func (s *site) object(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.options.LeaderElectionNamespace, Name: name}}
}

func (s *site) create(names ...string) {
	for _, name := range names {
		require.NoError(s, s.client.Create(s.Context(), s.object(name)))
	}
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	require.Eventually(s, holds, patience, poll, what)
}

func (s *site) never(what string, holds func() bool) {
	s.Helper()
	require.Never(s, holds, moment, poll, what)
}

func await[T any](s *site, what string, c <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		require.FailNow(s, "gave up waiting", what)
	}
	return value
}

func closed(c <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
}

type replica struct {
	ctrl.Manager
	*site
	lock *memory.Lock
	stop context.CancelFunc
	// ended is closed once Start has returned err.
	ended chan struct{}
	err   error
}

// replica elects on the lock in memory.
func (s *site) replica(extra ...operator.Option) *replica {
	lock := s.lock.Client()
	r := s.onServer(append(extra, operator.WithLock(lock))...)
	r.lock = lock
	return r
}

func (s *site) onServer(extra ...operator.Option) *replica {
	mgr, err := operator.NewManager(kube.Admin(), s.options, extra...)
	require.NoError(s, err)
	return &replica{Manager: mgr, site: s}
}

func (r *replica) start(runnables ...manager.Runnable) *replica {
	for _, runnable := range runnables {
		require.NoError(r, r.Add(runnable))
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(r.Context())
	r.ended = make(chan struct{})
	go func() {
		defer close(r.ended)
		r.err = r.Start(ctx)
	}()
	r.Cleanup(func() { <-r.ended })
	return r
}

func (r *replica) result() error {
	r.Helper()
	await(r.site, "Start returns", r.ended)
	return r.err
}

// task is a runnable that ends when it is told to, and once hold is closed if that is set.
type task struct {
	began chan context.Context
	hold  chan struct{}
}

func newTask() *task { return &task{began: make(chan context.Context, 1)} }

func (t *task) Start(ctx context.Context) error {
	t.began <- ctx
	<-ctx.Done()
	if t.hold != nil {
		<-t.hold
	}
	return nil
}

func (t *task) hasBegun() bool { return len(t.began) > 0 }

// tally is a reconciler that notes the token of each object's latest Reconcile.
type tally struct {
	mu     sync.Mutex
	tokens map[string]uint64
}

func (t *tally) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tokens == nil {
		t.tokens = map[string]uint64{}
	}
	t.tokens[request.Name] = operator.TermFrom(ctx).Token()
	return ctrl.Result{}, nil
}

func (t *tally) seen() map[string]uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.tokens)
}

// has waits until each of the names has been reconciled with a token above after.
func (t *tally) has(s *site, after uint64, names ...string) {
	s.Helper()
	for _, name := range names {
		s.eventually(name+" is reconciled", func() bool { return t.seen()[name] > after })
	}
}

func (r *replica) control(build func(ctrl.Manager) *operator.Builder) *tally {
	t := new(tally)
	require.NoError(r, build(r.Manager).For(&corev1.ConfigMap{}).Complete(t))
	return t
}
