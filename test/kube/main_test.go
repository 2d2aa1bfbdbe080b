package kube_test

import (
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// patience only delays the report of a failure.
const patience = time.Minute

var (
	server    *testenv.Kube
	namespace string
	// full has every verb that a lock can use, and minimal those that it needs.
	full, minimal *testenv.User
	serials       atomic.Uint64
)

func TestMain(m *testing.M) {
	if testenv.Short() {
		fmt.Println("skipped: every test needs real servers")
		return
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// As OpenShift runs it.
	strict := testenv.KubeOptions{Flags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"}}
	if server, err = testenv.StartKube(strict); err != nil {
		return err
	}
	defer server.Close()
	if namespace, err = server.Namespace(); err != nil {
		return err
	}
	if full, err = server.User(namespace, rules(testenv.AllVerbs)); err != nil {
		return err
	}
	if minimal, err = server.User(namespace, rules(testenv.MinimalVerbs)); err != nil {
		return err
	}
	m.Run()
	return nil
}

func rules(verbs []string) testenv.Rules { return testenv.Rules{"leases": verbs, "configmaps": verbs} }

func eachKind(t *testing.T, test func(*testing.T, kuberecord.Kind)) {
	t.Parallel()
	eachKindAlone(t, test)
}

// eachKindAlone is for tests that keep the server too busy for others to hold a term.
func eachKindAlone(t *testing.T, test func(*testing.T, kuberecord.Kind)) {
	for _, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// leavesNoGoroutines is for tests that aren't parallel.
func leavesNoGoroutines(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { eventually(t, "the goroutines end", func() bool { return goleak.Find(before) == nil }) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 10*time.Millisecond, what)
}

// object is JSON as the administrator sends and receives it.
type object = map[string]any

// place is where one test keeps its lock.
type place struct {
	t               *testing.T
	kind            kuberecord.Kind
	namespace, name string
}

func newPlace(t *testing.T, kind kuberecord.Kind) place {
	return place{t, kind, namespace, fmt.Sprint("lock-", serials.Add(1))}
}

// isolatedPlace is in a namespace of its own.
func isolatedPlace(t *testing.T, kind kuberecord.Kind) place {
	own, err := server.Namespace()
	require.NoError(t, err)
	return place{t, kind, own, "lock"}
}

func (p place) user(rules testenv.Rules, resourceNames ...string) *testenv.User {
	user, err := server.User(p.namespace, rules, resourceNames...)
	require.NoError(p.t, err)
	return user
}

func (p place) lock(config *rest.Config, options ...lease.Option) driver.Lock {
	newLock := lease.New
	if p.kind == kuberecord.ConfigMap {
		newLock = configmap.New
	}
	lock, err := newLock(config, p.namespace, p.name, options...)
	require.NoError(p.t, err)
	return lock
}

func (p place) dial(config *rest.Config, options ...lease.Option) driver.Conn {
	conn := p.lock(config, options...).Stores()[0].Dial(false)
	p.t.Cleanup(conn.Close)
	return conn
}

func (p place) path() string { return testenv.Path(kube.Resource(p.kind), p.namespace, p.name) }

func (p place) create(content object) error {
	metadata, ok := content["metadata"].(object)
	if !ok {
		metadata = object{}
	}
	metadata["name"], content["metadata"] = p.name, metadata
	return server.Do(http.MethodPost, kube.CollectionPath(p.kind, p.namespace), content, nil)
}

func (p place) read() (stored object) {
	require.NoError(p.t, server.Do(http.MethodGet, p.path(), nil, &stored))
	return stored
}

func (p place) delete() error { return server.Do(http.MethodDelete, p.path(), nil, nil) }

func (p place) edit(change object) error { return server.Do(http.MethodPatch, p.path(), change, nil) }

func (p place) annotate(annotations object) error {
	return p.edit(object{"metadata": object{"annotations": annotations}})
}

func (p place) label() error {
	return p.edit(object{"metadata": object{"labels": object{"edit": fmt.Sprint(serials.Add(1))}}})
}

func (p place) setHolder(holder string) error {
	if p.kind == kuberecord.Lease {
		return p.edit(object{"spec": object{"holderIdentity": holder}})
	}
	return p.annotate(object{kuberecord.SpecAnnotation: fmt.Sprintf(`{"holderIdentity":%q,"leaseDurationSeconds":15}`, holder)})
}

func (p place) garble(text string) error {
	if p.kind == kuberecord.ConfigMap {
		return p.annotate(object{kuberecord.SpecAnnotation: text})
	}
	return p.edit(object{"spec": object{"holderIdentity": ""}, "metadata": object{"annotations": object{kuberecord.MarkAnnotation: text}}})
}

// claim makes the writes of one holder.
type claim struct{ driver.Claim }

func newClaim() claim {
	serial := serials.Add(1)
	return claim{driver.Claim{
		Holder: fmt.Sprintf("test_%016x", serial), Token: 1e15 + serial,
		Duration: 15 * time.Second, Period: 2 * time.Second, Acquired: time.Now(),
	}}
}

func (c claim) write(overlap bool) driver.Write {
	return driver.Write{Claim: c.Claim, Seq: 1e6 + serials.Add(1), Time: time.Now(), Overlap: overlap}
}

func (c claim) tryAcquire(t *testing.T, conn driver.Conn) (driver.Observation, error) {
	return conn.Acquire(t.Context(), get(t, conn), c.write(false))
}

func (c claim) acquire(t *testing.T, conn driver.Conn) driver.Observation {
	t.Helper()
	seen, err := c.tryAcquire(t, conn)
	require.NoError(t, err)
	return seen
}

func get(t *testing.T, conn driver.Conn) driver.Observation {
	t.Helper()
	seen, err := conn.Get(t.Context())
	require.NoError(t, err)
	return seen
}

func tcpRelay(t *testing.T, target string) *relay.TCP {
	r, err := relay.NewTCP(target)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func kubeRelay(t *testing.T) *relay.Kube {
	r, err := relay.NewKube(server.Admin())
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}
