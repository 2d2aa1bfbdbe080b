// Command example is an operator that stamps each ConfigMap labelled example=stamped. One
// program runs every way, so that the tests can compare them and roll from one to another.
// It prints a line when a Reconcile begins, and another when it ends.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/leasehold/leasehold/operator"
)

var (
	mode      = flag.String("mode", "elected", "stock, elected (the one line), gated or sharded")
	namespace = flag.String("namespace", "default", "where the ConfigMaps and the lock are")
	id        = flag.String("id", "example", "the name of the lock")
	lock      = flag.String("lock", "leases", "leases, configmapsleases or configmaps")
	lease     = flag.Duration("lease-duration", 15*time.Second, "the other timings keep their proportions")
	tuned     = flag.Bool("tuned", false, "set LeaderElectionReleaseOnCancel and EnableWarmup")
	work      = flag.Duration("work", 0, "how long each Reconcile waits")
	resync    = flag.Duration("resync", 0, "RequeueAfter")
	probes    = flag.String("health-probe-bind-address", "0", "where to serve /healthz and /readyz")
	metrics   = flag.String("metrics-bind-address", "0", "where to serve /metrics")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		ctrl.Log.Error(err, "the operator failed")
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	options := ctrl.Options{
		LeaderElection:                true,
		LeaderElectionID:              *id,
		LeaderElectionNamespace:       *namespace,
		LeaderElectionResourceLock:    *lock,
		LeaderElectionReleaseOnCancel: *tuned,
		LeaseDuration:                 lease,
		RenewDeadline:                 new(*lease * 10 / 15),
		RetryPeriod:                   new(*lease * 2 / 15),
		Controller:                    config.Controller{EnableWarmup: tuned},
		HealthProbeBindAddress:        *probes,
		Metrics:                       metricsserver.Options{BindAddress: *metrics},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{*namespace: {}},
			DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"example": "stamped"}),
		},
	}
	var mgr ctrl.Manager
	var err error
	if *mode == "stock" {
		mgr, err = ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	} else {
		mgr, err = operator.NewManager(ctrl.GetConfigOrDie(), options)
	}
	if err != nil {
		return err
	}

	r := &stamper{mgr.GetClient()}
	switch *mode {
	case "stock", "elected":
		err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(r)
	case "gated":
		err = operator.NewGatedController(mgr).For(&corev1.ConfigMap{}).Complete(r)
	case "sharded":
		err = operator.NewShardedController(mgr).For(&corev1.ConfigMap{}).Complete(r)
	default:
		err = fmt.Errorf("-mode (%q) must be stock, elected, gated or sharded", *mode)
	}
	if err := errors.Join(err, mgr.AddHealthzCheck("healthz", healthz.Ping), mgr.AddReadyzCheck("readyz", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type stamper struct{ client.Client }

func (s *stamper) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var token uint64
	if term := operator.TermFrom(ctx); term != nil {
		token = term.Token()
	}
	fmt.Println("begin", request.Name, token, time.Now().UnixNano())
	defer func() { fmt.Println("end", request.Name, token, time.Now().UnixNano()) }()

	var object corev1.ConfigMap
	if err := s.Get(ctx, request.NamespacedName, &object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	time.Sleep(*work)
	if object.Labels["stamp"] == "" {
		object.Labels["stamp"] = "done"
		if err := s.Update(ctx, &object); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: *resync}, nil
}
