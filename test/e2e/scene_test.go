package e2e_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

const (
	// patience bounds every wait. It is no measure of speed.
	patience = 90 * time.Second
	poll     = 50 * time.Millisecond
	lockName = "lock"
)

var (
	// brisk suits tests that don't mind a term being lost to a busy machine.
	brisk = worker.Timings{LeaseDuration: 4 * time.Second, RenewDeadline: 2500 * time.Millisecond, RetryPeriod: time.Second}
	// endless outlasts patience, so only a path that neither waits nor polls gets there in time.
	endless = worker.Timings{LeaseDuration: time.Hour, RenewDeadline: 40 * time.Minute, RetryPeriod: 8 * time.Minute}

	fullRole = testenv.Rules{"leases": testenv.AllVerbs, "configmaps": testenv.AllVerbs}
)

// release is a library with the kinds of lock that it holds.
type release struct {
	program fleet.Program
	kinds   []string
}

func leasehold(kinds ...string) release { return release{fleet.Leasehold, kinds} }

func oldClientGo(kinds ...string) release { return release{fleet.ClientGoOld, kinds} }

func (r release) String() string { return string(r.program) + ":" + strings.Join(r.kinds, "+") }

// scene is one election in a namespace of its own. When the test ends, the
// history must be free of faults and no worker may have failed.
type scene struct {
	*fleet.Fleet
	t         *testing.T
	namespace string
	user      *testenv.User
	etcd      *testenv.Etcd
	file      string
	timings   worker.Timings
	// wantOverlap is set by the controls.
	wantOverlap bool
}

func newScene(t *testing.T, timings worker.Timings) *scene {
	t.Helper()
	skipIfShort(t)
	t.Parallel()
	s := &scene{Fleet: new(fleet.Fleet), t: t, timings: timings, etcd: kube.Etcd, file: filepath.Join(t.TempDir(), lockName)}
	var err error
	s.namespace, err = kube.Namespace()
	require.NoError(t, err)
	s.user, err = kube.User(s.namespace, fullRole, lockName)
	require.NoError(t, err)
	t.Cleanup(s.judge)
	return s
}

func (s *scene) judge() {
	s.Close()
	if !s.wantOverlap {
		assert.NoError(s.t, s.History().Check())
	}
	for _, w := range s.Workers() {
		if exit, ok := errors.AsType[*exec.ExitError](w.Wait()); ok {
			assert.False(s.t, exit.Exited(), "%s failed: %v", w.Name, exit)
		} else {
			assert.NoError(s.t, w.Wait())
		}
	}
	if s.t.Failed() {
		s.t.Logf("history at %.4fs:\n%v", history.Now().Seconds(), s.History())
		for _, w := range s.Workers() {
			s.t.Logf("log of %s:\n%s", w.Name, w.Log())
		}
	}
}

func (s *scene) uniqueName() string { return s.namespace + "-" + lockName }

// config reaches the stores directly.
func (s *scene) config(r release) worker.Config {
	config := worker.Config{Timings: s.timings, Kube: fleet.Kube(s.user.Config()), Endpoints: s.etcd.Endpoints(), Step: 50 * time.Millisecond}
	config.Postgres = database.URL(testenv.PostgresAdmin)
	for _, kind := range r.kinds {
		lock := worker.Lock{Kind: kind, Namespace: s.namespace, Name: lockName}
		switch kind {
		case worker.Etcd, worker.Postgres:
			lock.Name = s.uniqueName()
		case worker.File:
			lock.Name = s.file
		}
		config.Locks = append(config.Locks, lock)
	}
	return config
}

func (s *scene) kubeconfig(config *rest.Config) string {
	file, err := kube.Kubeconfig(config, s.namespace)
	require.NoError(s.t, err)
	return file
}

// viaRequestRelay sends config's Kubernetes requests through a new relay.
func (s *scene) viaRequestRelay(config *worker.Config) *relay.Kube {
	r, err := relay.NewKube(kube.Admin())
	require.NoError(s.t, err)
	s.t.Cleanup(r.Close)
	config.Kube = fleet.Kube(r.Config(s.user.Config()))
	return r
}

func (s *scene) start(r release) *fleet.Worker { return s.startWith(r.program, s.config(r)) }

func (s *scene) startWith(program fleet.Program, config worker.Config) *fleet.Worker {
	s.t.Helper()
	w, err := s.Start(program, config)
	require.NoError(s.t, err)
	return w
}

// stop shuts a worker down and waits for it.
func (s *scene) stop(w *fleet.Worker) {
	s.t.Helper()
	require.NoError(s.t, w.Terminate())
	s.eventually(w.Exited, w.Name+" did not exit")
}

func (s *scene) eventually(condition func() bool, complaint string) {
	s.t.Helper()
	require.Eventually(s.t, condition, patience, poll, complaint)
}

func (s *scene) awaitLog(w *fleet.Worker, text string) {
	s.t.Helper()
	s.eventually(func() bool { return strings.Contains(w.Log(), text) }, w.Name+" did not log "+text)
}

func (s *scene) await(match func(history.Span) bool) (*fleet.Worker, history.Span) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	w, span, err := s.Await(ctx, match)
	require.NoError(s.t, err)
	return w, span
}

// leader waits for anybody's next step of work.
func (s *scene) leader() *fleet.Worker {
	s.t.Helper()
	now := history.Now()
	w, _ := s.await(func(span history.Span) bool { return span.End > now })
	return w
}

// awaitWork waits for w's next step of work.
func (s *scene) awaitWork(w *fleet.Worker) history.Span {
	s.t.Helper()
	now := history.Now()
	_, span := s.await(func(span history.Span) bool { return span.Worker == w.Name && span.End > now })
	return span
}

// awaitOverlap waits for the checker to find two workers at once.
func (s *scene) awaitOverlap() {
	s.t.Helper()
	s.wantOverlap = true
	s.eventually(func() bool { return errors.Is(s.History().Check(), history.ErrOverlap) }, "the checker found no overlap")
}

func (s *scene) etcdClient() *clientv3.Client {
	client, err := clientv3.New(s.etcd.Config())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *scene) deleteLocks(r release) {
	s.t.Helper()
	for _, kind := range r.kinds {
		var err error
		switch kind {
		case worker.File:
			err = os.Remove(s.file)
		case worker.Postgres:
			_, err = database.Exec(s.t.Context(), "DELETE FROM leasehold_locks WHERE name = '"+s.uniqueName()+"'")
		case worker.Etcd:
			_, err = s.etcdClient().Delete(s.t.Context(), s.uniqueName(), clientv3.WithPrefix())
		default:
			err = kube.Do(http.MethodDelete, testenv.Path(kind+"s", s.namespace, lockName), nil, nil)
		}
		require.NoError(s.t, err)
	}
}
