package operator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/operator"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

type everywhere struct{ *task }

func (everywhere) NeedLeaderElection() bool { return false }

type warming struct {
	*task
	warm chan struct{}
}

func (w warming) Warmup(context.Context) error {
	close(w.warm)
	return nil
}

// flavours make a replica of each kind of manager, on the server's Lease.
var flavours = map[string]func(*site) *replica{
	"leasehold": func(s *site) *replica { return s.onServer() },
	"stock": func(s *site) *replica {
		options := s.options
		options.LeaderElectionReleaseOnCancel = true
		options.LeaseDuration, options.RenewDeadline = nil, nil
		mgr, err := ctrl.NewManager(kube.Admin(), options)
		require.NoError(s, err)
		return &replica{Manager: mgr, site: s}
	},
}

func likeStock(t *testing.T, test func(s *site, newReplica func() *replica)) {
	t.Parallel()
	for name, flavour := range flavours {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			test(s, func() *replica { return flavour(s) })
		})
	}
}

func TestRunnablesStartWhenStockOnesDo(t *testing.T) {
	likeStock(t, func(s *site, newReplica func() *replica) {
		leader := newReplica().start()
		await(s, "election", leader.Elected())

		plain, always, warm, late := newTask(), everywhere{newTask()}, warming{newTask(), make(chan struct{})}, newTask()
		other, err := cluster.New(kube.Admin(), func(o *cluster.Options) { o.Cache = s.options.Cache })
		require.NoError(s, err)
		standby := newReplica().start(plain, always, warm, other)
		assert.Nil(s, operator.TermFrom(await(s, "a runnable that needs no election", always.began)))
		await(s, "warm-up", warm.warm)
		require.NoError(s, other.GetClient().List(s.Context(), &corev1.ConfigMapList{}), "a second cluster's cache runs")
		require.NoError(s, standby.Add(late))
		s.never("a standby leads", func() bool {
			return plain.hasBegun() || warm.hasBegun() || late.hasBegun() || closed(standby.Elected())()
		})

		leader.stop()
		require.NoError(s, leader.result())
		await(s, "election", standby.Elected())
		later := newTask()
		require.NoError(s, standby.Add(later))
		for _, task := range []*task{plain, warm.task, late, later} {
			await(s, "a runnable", task.began)
		}
		assert.Error(s, leader.Add(newTask()), "Add after the end")
		assert.Error(s, standby.Start(s.Context()), "a second Start")
	})
}

func TestWithElectionOffEveryReplicaLeads(t *testing.T) {
	likeStock(t, func(s *site, newReplica func() *replica) {
		s.options.LeaderElection, s.options.LeaderElectionID = false, ""
		for range 2 {
			task := newTask()
			await(s, "Elected", newReplica().start(task).Elected())
			await(s, "the runnable", task.began)
		}
	})
}

func TestFailedRunnableEndsStartAndFinishedOneDoesNot(t *testing.T) {
	likeStock(t, func(s *site, newReplica func() *replica) {
		left := make(chan context.Context, 1)
		r := newReplica().start(manager.RunnableFunc(func(ctx context.Context) error {
			left <- ctx
			return nil
		}))
		ctx := await(s, "the runnable", left)
		s.never("its context ends", closed(ctx.Done()))
		broken := errors.New("broken")
		require.NoError(s, r.Add(manager.RunnableFunc(func(context.Context) error { return broken })))
		assert.ErrorIs(s, r.result(), broken)
	})
}

func (s *site) port() *testenv.Port {
	port, err := testenv.ReservePort()
	require.NoError(s, err)
	s.Cleanup(port.Release)
	return port
}

func (s *site) serves(c *http.Client, url, want string) {
	s.Helper()
	s.eventually(url+" has "+want, func() bool {
		response, err := c.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode == http.StatusOK && strings.Contains(string(body), want)
	})
}

func TestStandbyServesProbesMetricsAndWebhooks(t *testing.T) {
	s := newSite(t)
	s.lock.Depose()
	s.create("cached")
	ca, err := testenv.NewCA(t.TempDir())
	require.NoError(t, err)
	pair, err := ca.Issue("webhook")
	require.NoError(t, err)
	probes, metrics, hooks := s.port().Addr(), s.port().Addr(), s.port()
	s.options.HealthProbeBindAddress, s.options.Metrics.BindAddress = probes, metrics
	s.options.WebhookServer = webhook.NewServer(webhook.Options{
		Host: "127.0.0.1", Port: hooks.Number,
		CertDir: filepath.Dir(pair.CertFile), CertName: filepath.Base(pair.CertFile), KeyName: filepath.Base(pair.KeyFile),
	})
	r := s.replica()
	r.lock.Hang()
	r.GetWebhookServer().Register("/hook", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = fmt.Fprint(w, "read ", r.GetClient().Get(request.Context(), client.ObjectKeyFromObject(s.object("cached")), &corev1.ConfigMap{}),
			", wrote ", r.GetClient().Create(request.Context(), s.object("written")))
	}))
	r.start()

	secure, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: ca.File}})
	require.NoError(t, err)
	defer secure.CloseIdleConnections()
	gauge := fmt.Sprintf("leader_election_master_status{name=%q} ", s.options.LeaderElectionID)
	s.serves(http.DefaultClient, "http://"+probes+"/healthz?verbose", "[+]leaderElection ok")
	s.serves(http.DefaultClient, "http://"+metrics+"/metrics", gauge+"0")
	s.serves(secure, "https://"+hooks.Addr()+"/hook", "read <nil>, wrote <nil>")
	r.lock.Heal()
	s.serves(http.DefaultClient, "http://"+metrics+"/metrics", gauge+"1")
}

func TestLockIsKeptUnderRunnableThatOutlastsTheGracefulShutdown(t *testing.T) {
	s := newSite(t)
	s.options.GracefulShutdownTimeout, s.options.LeaderElectionReleaseOnCancel = new(50*time.Millisecond), true
	stuck, next := newTask(), newTask()
	stuck.hold = make(chan struct{})
	leader := s.replica().start(stuck)
	await(s, "the runnable", stuck.began)
	s.replica().start(next)

	leader.stop()
	require.ErrorContains(t, leader.result(), "grace period")
	s.never("the lock is released", func() bool { return next.hasBegun() || s.lock.Holder() == "" })
	close(stuck.hold)
	await(s, "the successor", next.began)
}

func TestShutdownReleasesTheLock(t *testing.T) {
	s := newSite(t)
	task := newTask()
	r := s.replica().start(task)
	await(s, "the runnable", task.began)
	r.stop()
	require.NoError(t, r.result())
	assert.Empty(t, s.lock.Holder())
}

func TestHandoverReleasesTheLockBeforeStartReturns(t *testing.T) {
	s := newSite(t)
	first, next := newTask(), newTask()
	first.hold = make(chan struct{})
	leader := s.replica(operator.WithConfig(election.Config{Identity: "low"})).start(first)
	ctx := await(s, "the runnable", first.began)
	s.replica(operator.WithConfig(election.Config{Priority: 1})).start(next)

	await(s, "the drain", ctx.Done())
	s.never("the lock is released", next.hasBegun)
	close(first.hold)
	require.ErrorIs(t, leader.result(), election.ErrLost)
	assert.NotContains(t, s.lock.Holder(), "low")
	await(s, "the successor", next.began)
}

func TestLossEndsStartWithoutWaiting(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*replica){
		"deposed":          func(r *replica) { r.lock.Depose() },
		"cut off":          func(r *replica) { r.lock.Hang() },
		"during the drain": func(r *replica) { r.stop(); r.lock.Hang() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.options.GracefulShutdownTimeout = new(time.Duration(-1))
			stuck := newTask()
			stuck.hold = make(chan struct{})
			defer close(stuck.hold)
			r := s.replica().start(stuck)
			ctx := await(s, "the runnable", stuck.began)
			require.NoError(t, r.GetClient().Create(ctx, s.object("in-time")))

			lose(r)
			require.ErrorIs(t, r.result(), election.ErrLost)
			assert.ErrorContains(t, r.err, "leader election lost")
			await(s, "its context ends", ctx.Done())
			assert.ErrorIs(t, r.GetClient().Create(context.WithoutCancel(ctx), s.object("late")), election.ErrLost)
			r.lock.Heal()
			s.never("the lock is released", func() bool { return s.lock.Holder() == "" })
		})
	}
}
