package kube_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/kubeservice"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Nothing connects to these.
const ipA, ipB = "192.0.2.1", "192.0.2.2"

// front is a Service, with a lock that isn't on Kubernetes.
type front struct {
	place
	lock *memory.Lock
	user *testenv.User
}

func newFront(t *testing.T) front {
	t.Parallel()
	p := isolatedPlace(t, kuberecord.Lease)
	f := front{p, memory.New("lock"), p.user(testenv.Rules{"services": {"get"}, "endpointslices": testenv.MinimalVerbs}, "front", "front-leasehold")}
	f.createService("front", object{"ports": []object{{"name": "http", "port": 80}}})
	return f
}

func (f front) createService(name string, spec object) {
	require.NoError(f.t, server.Do(http.MethodPost, testenv.Path("services", f.namespace, ""), object{"metadata": object{"name": name}, "spec": spec}, nil))
}

func (f front) onSlice(method string, in, out any) error {
	return server.Do(method, testenv.Path("endpointslices", f.namespace, "front-leasehold"), in, out)
}

type storedSlice struct {
	Metadata struct {
		ResourceVersion     string
		Labels, Annotations map[string]string
		OwnerReferences     []struct{ Kind, Name string }
	}
	Endpoints []struct{ Addresses []string }
	Ports     []struct {
		Name, Protocol string
		Port           int
	}
}

// slice is zero if there is none.
func (f front) slice() (s storedSlice) {
	_ = f.onSlice(http.MethodGet, nil, &s)
	return s
}

func (f front) target() string {
	var addresses []string
	for _, endpoint := range f.slice().Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return strings.Join(addresses, " ")
}

func (f front) awaitTarget(ip string) {
	f.t.Helper()
	eventually(f.t, "the Service points at "+ip, func() bool { return f.target() == ip })
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) has(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text.String(), text)
}

// backend leads for one term.
type backend struct {
	*election.Elector
	service *kubeservice.Service
	log     sharedText
	// stop returns once Run has, and the clearing is over.
	stop func() error
}

func (f front) lead(ip string, config *rest.Config, lock election.Lock, service string, lease time.Duration) *backend {
	b := new(backend)
	settings := election.Config{Address: ip + ":8080", LeaseDuration: lease, Logger: slog.New(slog.NewTextHandler(&b.log, nil))}
	var err error
	b.Elector, err = election.New(lock, settings)
	require.NoError(f.t, err)
	b.service, err = kubeservice.New(config, f.namespace, service, settings)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- b.RunOnce(ctx, b.service.Around(func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			return nil
		}))
	}()
	b.stop = sync.OnceValue(func() error {
		cancel()
		defer b.service.Wait()
		return <-done
	})
	f.t.Cleanup(func() { _ = b.stop() })
	return b
}

func (f front) start(ip string, config *rest.Config) *backend {
	return f.lead(ip, config, f.lock.Client(), "front", time.Hour)
}

func (f front) awaitLog(b *backend, text string) {
	f.t.Helper()
	eventually(f.t, "the log says "+text, func() bool { return b.log.has(text) })
}

// holdBack returns a configuration whose nth request of a verb on the slice is kept in the
// network. land lets it go on, and returns the server's status.
func (f front) holdBack(verb string, nth int32) (config *rest.Config, held <-chan struct{}, land func() int) {
	arrived, released, answered := make(chan struct{}), make(chan struct{}), make(chan int, 1)
	release := sync.OnceFunc(func() { close(released) })
	link := kubeRelay(f.t)
	f.t.Cleanup(release)
	var count atomic.Int32
	link.SetHook(func(r relay.Request) (fault relay.Fault) {
		if r.Verb == verb && r.Resource == "endpointslices" && count.Add(1) == nth {
			close(arrived)
			<-released
			fault.Served = func(status int) { answered <- status }
		}
		return fault
	})
	return link.Config(f.user.Config()), arrived, func() int {
		release()
		select {
		case status := <-answered:
			return status
		case <-time.After(patience):
			return 0
		}
	}
}

func TestServiceFollowsTheLeaderAndIsClearedAfterIt(t *testing.T) {
	f := newFront(t)
	gated := f.user.Config()
	gated.Wrap(election.NewGate().Transport)
	a := f.start(ipA, gated)
	f.awaitTarget(ipA)
	stored := f.slice()
	assert.Equal(t, "[{http TCP 8080}] [{Service front}]", fmt.Sprint(stored.Ports, " ", stored.Metadata.OwnerReferences))
	assert.Equal(t, "front", stored.Metadata.Labels["kubernetes.io/service-name"])
	assert.Equal(t, fmt.Sprint(a.Status().Token), stored.Metadata.Annotations["leasehold/token"])

	b := f.start(ipB, f.user.Config())
	require.NoError(t, a.stop())
	f.awaitTarget(ipB)
	f.lock.Depose()
	f.awaitTarget("")
	require.ErrorIs(t, b.stop(), election.ErrLost)
}

func TestServiceIsKeptFromBehindAGate(t *testing.T) {
	f := newFront(t)
	config, gate := election.Config{Address: ipA + ":8080", LeaseDuration: time.Hour, Logger: slog.New(slog.DiscardHandler)}, election.NewGate()
	elector, err := election.New(f.lock, config)
	require.NoError(t, err)
	service, err := kubeservice.New(f.user.Config(), f.namespace, "front", config)
	require.NoError(t, err)
	done := make(chan error, 1)
	go func() {
		done <- elector.RunGated(t.Context(), gate, func(ctx context.Context) (err error) {
			for err == nil {
				err = gate.Do(ctx, service.Keep)
			}
			return err
		})
	}()
	f.awaitTarget(ipA)
	elector.StepDown()
	require.ErrorIs(t, <-done, election.ErrSteppedDown)
	service.Wait()
	assert.Empty(t, f.target())
}

func TestServiceIsRepairedAndOtherwiseLeftAlone(t *testing.T) {
	f := newFront(t)
	link := kubeRelay(t)
	f.start(ipA, link.Config(f.user.Config()))
	f.awaitTarget(ipA)
	before := link.Counts()
	eventually(t, "it is checked", func() bool { return link.Counts()["get"] > before["get"]+1 })
	assert.Equal(t, before["update"], link.Counts()["update"])

	require.NoError(t, f.onSlice(http.MethodPatch, object{
		"metadata":  object{"labels": object{"kubernetes.io/service-name": nil, "team": "shop"}, "annotations": object{"leasehold/token": "junk"}},
		"endpoints": []object{{"addresses": []string{ipA}}, {"addresses": []string{ipB}}},
	}, nil))
	f.awaitTarget(ipA)
	assert.Subset(t, f.slice().Metadata.Labels, map[string]string{"kubernetes.io/service-name": "front", "team": "shop"})
	require.NoError(t, f.onSlice(http.MethodDelete, nil, nil))
	f.awaitTarget(ipA)
}

func TestLateWriteOfADeposedLeaderDoesNotTakeTheServiceBack(t *testing.T) {
	f := newFront(t)
	config, held, land := f.holdBack("update", 1)
	a := f.start(ipA, config)
	<-held
	require.NoError(t, a.stop())
	f.start(ipB, f.user.Config())
	f.awaitTarget(ipB)
	assert.Equal(t, http.StatusConflict, land())
	assert.Equal(t, ipB, f.target())
}

func TestLateRepairDoesNotUndoTheClearing(t *testing.T) {
	f := newFront(t)
	config, held, land := f.holdBack("update", 2)
	a := f.start(ipA, config)
	f.awaitTarget(ipA)
	require.NoError(t, f.onSlice(http.MethodPatch, object{"endpoints": []object{}}, nil))
	<-held
	require.NoError(t, a.stop())
	assert.Equal(t, http.StatusConflict, land())
	assert.Empty(t, f.target())
}

func TestLateCreateNamesNobody(t *testing.T) {
	f := newFront(t)
	config, held, land := f.holdBack("create", 1)
	a := f.start(ipA, config)
	<-held
	require.NoError(t, a.stop())
	assert.Equal(t, http.StatusCreated, land())
	assert.Empty(t, f.target())
	f.start(ipB, f.user.Config())
	f.awaitTarget(ipB)
}

func TestLateClearingLeavesTheSuccessor(t *testing.T) {
	f := newFront(t)
	config, held, land := f.holdBack("update", 2)
	a := f.start(ipA, config)
	f.awaitLog(a, "the Service points here")
	f.start(ipB, f.user.Config())
	a.StepDown()
	<-held
	f.awaitTarget(ipB)
	version := f.slice().Metadata.ResourceVersion
	assert.Equal(t, http.StatusConflict, land())
	require.ErrorIs(t, a.stop(), election.ErrSteppedDown)
	assert.Equal(t, version, f.slice().Metadata.ResourceVersion)
}

// Two locks stand in for a leader that has yet to learn that it was deposed.
func TestLeaderWithALowerTokenLeavesTheServiceAlone(t *testing.T) {
	f := newFront(t)
	a := f.start(ipA, f.user.Config())
	f.awaitTarget(ipA)
	f.lead(ipB, f.user.Config(), memory.New("other"), "front", time.Hour)
	f.awaitTarget(ipB)
	version := f.slice().Metadata.ResourceVersion
	f.awaitLog(a, "which is greater than this term's")
	require.NoError(t, a.stop())
	assert.Equal(t, version, f.slice().Metadata.ResourceVersion)
}

func TestBogusTokenIsOverwrittenOnceTheTermHasOutlastedIt(t *testing.T) {
	f := newFront(t)
	f.lead(ipA, f.user.Config(), f.lock, "front", 8*time.Second)
	f.awaitTarget(ipA)
	require.NoError(t, f.onSlice(http.MethodPatch, object{
		"metadata": object{"annotations": object{"leasehold/token": "18446744073709551615"}}, "endpoints": []object{},
	}, nil))
	f.awaitTarget(ipA)
}

func TestServiceWithSeveralPortsGoesByTargetPorts(t *testing.T) {
	f := newFront(t)
	require.NoError(t, server.Do(http.MethodPatch, testenv.Path("services", f.namespace, "front"), object{"spec": object{
		"ports": []object{{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "http", "port": 80, "targetPort": 8081}},
	}}, nil))
	f.start(ipA, f.user.Config())
	f.awaitTarget(ipA)
	assert.Equal(t, "[{dns UDP 53} {http TCP 8081}]", fmt.Sprint(f.slice().Ports))
}

func TestServiceFailureIsNamedAndCostsNoTerm(t *testing.T) {
	f := newFront(t)
	f.createService("selecting", object{"selector": object{"app": "shop"}, "ports": []object{{"port": 80}}})
	f.createService("named", object{"ports": []object{{"name": "a", "port": 80, "targetPort": "web"}, {"name": "b", "port": 81}}})
	for _, c := range []struct {
		ip, service string
		config      *rest.Config
		cause       string
	}{
		{ipA, "missing", server.Admin(), "it does not exist; create it"},
		{ipA, "selecting", server.Admin(), "it has a selector"},
		{ipA, "named", server.Admin(), "each needs a number for its targetPort"},
		{"[2001:db8::1]", "front", server.Admin(), "the address is IPv6, and its ipFamilies are [IPv4]"},
		{ipA, "front", minimal.Config(), "the Role needs get on the Service"},
	} {
		b := f.lead(c.ip, c.config, memory.New("lock"), c.service, time.Hour)
		f.awaitLog(b, c.cause)
		assert.True(t, b.Status().IsLeader())
		assert.NoError(t, b.stop())
	}

	link := kubeRelay(t)
	link.SetHook(func(relay.Request) relay.Fault { return relay.Fault{Hang: true} })
	b := f.start(ipA, link.Config(f.user.Config()))
	eventually(t, "it tries", func() bool { return link.Counts()["get"] > 0 })
	link.SetHook(nil)
	f.awaitTarget(ipA)
	link.SetHook(func(relay.Request) relay.Fault { return relay.Fault{Hang: true} })
	f.lock.Depose()
	eventually(t, "the term ends", func() bool { return !b.Status().IsLeader() })
	assert.NotErrorIs(t, b.stop(), election.ErrOverrun)
	f.awaitLog(b, "could not clear the Service")
}

func TestServiceRefusesWhatItCouldNeverRouteTo(t *testing.T) {
	for address, cause := range map[string]string{
		"": "needs an Address", "billing-0:80": "routes only to an IP", "127.0.0.1:80": "loopback", "[::ffff:127.0.0.1]:80": "loopback", "[fe80::1]:80": "link-local",
	} {
		_, err := kubeservice.New(server.Admin(), namespace, "front", election.Config{Address: address})
		assert.ErrorContains(t, err, cause)
	}
	_, err := kubeservice.New(server.Admin(), namespace, "../front", election.Config{Address: ipA + ":80"})
	assert.ErrorContains(t, err, "can't be the name of a Service")
}
