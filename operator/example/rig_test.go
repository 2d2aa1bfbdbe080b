package main

import (
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const patience = 2 * time.Minute

var (
	kube *testenv.Kube
	// The example, on the controller-runtime of the root module and on the newest.
	oldest, newest string
	// race builds the example as this test was built, so that controller-runtime is compiled once.
	race = "-race=false"
	// figures asks for the long measurements, and for the other tests at their size.
	figures = os.Getenv("LEASEHOLD_FIGURES") != ""
)

func TestMain(m *testing.M) {
	if testenv.Short() {
		os.Exit(m.Run())
	}
	var err error
	if oldest, err = testenv.Build("operator/example", race); err != nil {
		log.Fatal(err)
	}
	if newest, err = testenv.BuildIn("operator/newest", "github.com/leasehold/leasehold/operator/example"); err != nil {
		log.Fatal(err)
	}
	if kube, err = testenv.StartKube(testenv.KubeOptions{}); err != nil {
		log.Fatal(err)
	}
	defer kube.Close()
	m.Run()
}

// site is a namespace of objects, with an account that has the verbs that the manual lists.
type site struct {
	kube                  *testenv.Kube
	namespace, kubeconfig string
	objects               int
	flags                 []string
}

func newSite(t *testing.T, kube *testenv.Kube) *site {
	testenv.NeedsServers(t)
	s := &site{kube: kube, objects: 24, flags: []string{"-lease-duration=6s"}}
	if figures {
		s.objects, s.flags = 2000, nil
	}
	var err error
	s.namespace, err = kube.Namespace()
	require.NoError(t, err)
	user, err := kube.User(s.namespace, testenv.Rules{
		"leases": testenv.AllVerbs, "configmaps": append([]string{"list"}, testenv.AllVerbs...), "events": {"create"},
	})
	require.NoError(t, err)
	s.kubeconfig, err = kube.Kubeconfig(user.Config(), s.namespace)
	require.NoError(t, err)
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range s.objects {
		creating.Go(func() error { return s.create(fmt.Sprint("object-", i), "done") })
	}
	require.NoError(t, creating.Wait())
	return s
}

func (s *site) create(name, stamp string) error {
	type metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	}
	return s.kube.Do(http.MethodPost, testenv.Path("configmaps", s.namespace, ""),
		map[string]metadata{"metadata": {name, map[string]string{"example": "stamped", "stamp": stamp}}}, nil)
}

// deployment is the replicas of one election, and the record of their Reconciles.
type deployment struct {
	*testing.T
	*site
	flags []string

	mu       sync.Mutex
	replicas []*replica
	// spans run from the first Reconcile of an object in a term to its latest.
	spans map[stint]history.Span
}

type stint struct {
	object, replica string
	token           uint64
}

type replica struct {
	*proc.Process
	name string
	// The rest is guarded by the deployment's mu.
	first, latest time.Duration
	finished      int
	// busy is the Reconcile under way, if any.
	busy stint
}

func now() time.Duration { return time.Duration(time.Now().UnixNano()) }

func (s *site) deploy(t *testing.T, flags ...string) *deployment {
	return &deployment{T: t, site: s, flags: slices.Concat(s.flags, flags), spans: map[stint]history.Span{}}
}

// start returns once the replica is ready, whether or not it leads.
func (d *deployment) start(program string, flags ...string) *replica {
	port, err := testenv.ReservePort()
	require.NoError(d, err)
	d.Cleanup(port.Release)
	logFile, err := os.Create(filepath.Join(d.TempDir(), "log"))
	require.NoError(d, err)
	defer logFile.Close()
	r := &replica{name: fmt.Sprint(len(d.replicas), flags)}
	cmd := exec.Command(program, slices.Concat(d.flags, flags,
		[]string{"-kubeconfig", d.kubeconfig, "-namespace", d.namespace, "-health-probe-bind-address", port.Addr()})...)
	cmd.Stdout, cmd.Stderr = &proc.Lines{Each: func(line []byte) error { return d.record(r, string(line)) }}, logFile
	r.Process, err = proc.Start(cmd)
	require.NoError(d, err)
	d.replicas = append(d.replicas, r)
	d.Cleanup(func() {
		if r.Kill(); d.Failed() {
			text, _ := os.ReadFile(logFile.Name())
			d.Logf("%s:\n%s", r.name, text[max(len(text)-4000, 0):])
		}
	})
	require.Eventually(d, func() bool {
		response, err := http.Get("http://" + port.Addr() + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, patience, 20*time.Millisecond, "%s is ready", r.name)
	return r
}

func (d *deployment) record(r *replica, line string) error {
	var edge string
	var at time.Duration
	s := stint{replica: r.name}
	if _, err := fmt.Sscan(line, &edge, &s.object, &s.token, &at); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.extend(s, at)
	if r.first == 0 {
		r.first = at
	}
	if r.latest, r.busy = at, s; edge == "end" {
		r.finished, r.busy = r.finished+1, stint{}
	}
	return nil
}

func (d *deployment) extend(s stint, until time.Duration) {
	span, known := d.spans[s]
	if !known {
		span = history.Span{Worker: s.replica, Token: s.token, Start: until}
	}
	span.End = max(span.End, until)
	d.spans[s] = span
}

// kill counts an unfinished Reconcile as running until the signal.
func (d *deployment) kill(r *replica) {
	at := now()
	r.Kill()
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.busy != (stint{}) {
		d.extend(r.busy, at)
	}
}

func (d *deployment) stop(r *replica) {
	require.NoError(d, r.Terminate())
	require.NoError(d, r.Wait(), "%s exits cleanly", r.name)
}

func (d *deployment) await(what string, holds func() bool) {
	d.Helper()
	require.Eventually(d, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return holds()
	}, patience, 20*time.Millisecond, what)
}

func (d *deployment) awaitWork(replicas ...*replica) {
	d.Helper()
	since := now()
	for _, r := range replicas {
		d.await(r.name+" reconciles", func() bool { return r.latest > since })
	}
}

// awaitAll waits until that many objects have been reconciled since a moment.
func (d *deployment) awaitAll(objects int, since time.Duration) {
	d.Helper()
	d.await("every object is reconciled", func() bool {
		seen := map[string]bool{}
		for s, span := range d.spans {
			if span.End > since {
				seen[s.object] = true
			}
		}
		return len(seen) >= objects
	})
}

// check fails if two terms worked on one object at once, or on any two objects unless sharded.
func (d *deployment) check(sharded bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	terms := map[string]map[stint]history.Span{}
	for s, span := range d.spans {
		if !sharded {
			s.object = "any object"
		}
		if terms[s.object] == nil {
			terms[s.object] = map[stint]history.Span{}
		}
		if old, known := terms[s.object][s]; known {
			span.Start, span.End = min(span.Start, old.Start), max(span.End, old.End)
		}
		terms[s.object][s] = span
	}
	for object, spans := range terms {
		if err := history.History(slices.Collect(maps.Values(spans))).Check(); err != nil {
			return fmt.Errorf("%s: %w", object, err)
		}
	}
	return nil
}
