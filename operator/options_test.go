package operator_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/operator"
)

func TestBadOptionsAreNamed(t *testing.T) {
	cases := map[string]struct {
		edit  func(*ctrl.Options)
		extra operator.Option
	}{
		"LeaderElectionID is empty":       {edit: func(o *ctrl.Options) { o.LeaderElectionID = "" }},
		`("endpointsleases") must be`:     {edit: func(o *ctrl.Options) { o.LeaderElectionResourceLock = "endpointsleases" }},
		"pass the same lock with":         {edit: func(o *ctrl.Options) { o.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{} }},
		"RenewDeadline (10s) must be":     {edit: func(o *ctrl.Options) { o.LeaseDuration = new(5 * time.Second) }},
		"can't be the name of a Lease":    {edit: func(o *ctrl.Options) { o.LeaderElectionID = "No Name" }},
		"the lock is nil":                 {extra: operator.WithLock(nil)},
		"the count of shards (0) must be": {extra: operator.WithShards(0)},
	}
	if _, err := os.Stat("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err != nil {
		// A stock replica would never elect there.
		t.Setenv("POD_NAMESPACE", "elsewhere")
		c := cases["LeaderElectionID is empty"]
		c.edit = func(o *ctrl.Options) { o.LeaderElectionNamespace = "" }
		cases["LeaderElectionNamespace is empty"] = c
	}
	for want, c := range cases {
		options := ctrl.Options{LeaderElection: true, LeaderElectionID: "billing", LeaderElectionNamespace: "shop"}
		var extra []operator.Option
		if c.edit != nil {
			c.edit(&options)
		} else {
			extra = append(extra, c.extra)
		}
		_, err := operator.NewManager(&rest.Config{Host: "https://kube.invalid"}, options, extra...)
		assert.ErrorContains(t, err, want)
	}
	_, err := operator.NewManager(nil, ctrl.Options{})
	assert.ErrorContains(t, err, "rest.Config is nil")
}

func TestLockIsTheOneThatTheOptionsName(t *testing.T) {
	for _, kind := range []string{"", "leases", "configmapsleases", "configmaps"} {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t)
			s.options.LeaderElectionResourceLock = kind
			s.options.LeaderElectionLabels = map[string]string{"team": "shop"}
			await(s, "election", s.onServer().start().Elected())

			key := client.ObjectKey{Name: s.options.LeaderElectionID}
			var lease coordinationv1.Lease
			var configMap corev1.ConfigMap
			for object, want := range map[client.Object]bool{&lease: kind != "configmaps", &configMap: strings.HasPrefix(kind, "configmaps")} {
				require.NoError(t, client.IgnoreNotFound(s.client.Get(t.Context(), key, object)))
				assert.Equal(t, want, object.GetLabels()["team"] == "shop", "%T", object)
			}
			if kind != "configmaps" {
				assert.InDelta(t, 4, *lease.Spec.LeaseDurationSeconds, 1)
			}
		})
	}
}

func TestConfigComesBeforeTheOptions(t *testing.T) {
	s := newSite(t)
	await(s, "election", s.onServer(operator.WithConfig(election.Config{Identity: "ada", LeaseDuration: 9 * time.Second})).start().Elected())
	var lease coordinationv1.Lease
	require.NoError(t, s.client.Get(t.Context(), client.ObjectKey{Name: s.options.LeaderElectionID}, &lease))
	assert.Regexp(t, "^ada_", *lease.Spec.HolderIdentity)
	assert.InDelta(t, 9, *lease.Spec.LeaseDurationSeconds, 1)
}

func TestElectionUsesLeaderElectionConfig(t *testing.T) {
	s := newSite(t)
	powerless, err := kube.User(s.options.LeaderElectionNamespace, nil)
	require.NoError(t, err)
	// The stock manager adds types to the scheme for this option, and the default one is shared.
	s.options.LeaderElectionConfig, s.options.Scheme = kube.Admin(), runtime.NewScheme()
	mgr, err := operator.NewManager(powerless.Config(), s.options)
	require.NoError(t, err)
	await(s, "election", (&replica{Manager: mgr, site: s}).start().Elected())
}
