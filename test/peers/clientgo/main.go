// Command clientgo is the worker that client-go elects. The module in ../v0.23
// builds the same source on the last release that has every type of lock.
package main

import (
	"context"
	"errors"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/test/rig/worker"
)

func main() { worker.Main(campaign) }

func campaign(ctx context.Context, w *worker.Worker) error {
	lock, err := open(w.Config)
	if err != nil {
		return err
	}
	// client-go starts the work in a goroutine and doesn't wait for it. A service that drains does.
	working := make(chan struct{}, 1)
	work := func(term context.Context) {
		working <- struct{}{}
		defer func() { <-working }()
		if term.Err() == nil {
			// A shutdown ends the term's context too, so a drain can't go by it.
			w.Work(0, func() bool { return term.Err() == nil || ctx.Err() != nil }, term.Done())
		}
	}
	for ctx.Err() == nil {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: lock, ReleaseOnCancel: w.Tuned,
			LeaseDuration: w.LeaseDuration, RenewDeadline: w.RenewDeadline, RetryPeriod: w.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
		if err != nil {
			return err
		}
		elector.Run(ctx)
	}
	working <- struct{}{}
	return nil
}

func open(config worker.Config) (resourcelock.Interface, error) {
	if len(config.Locks) == 0 {
		return nil, errors.New("no lock is given")
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", config.Kubeconfig)
	if err != nil {
		return nil, err
	}
	if config.Tuned {
		restConfig.Timeout = config.RenewDeadline / 2
	}
	// The default of 5 requests a second would throttle timings shorter than the usual ones.
	restConfig.QPS = -1
	clients, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	var lockType strings.Builder
	for _, lock := range config.Locks {
		lockType.WriteString(lock.Kind + "s")
	}
	return resourcelock.New(lockType.String(), config.Locks[0].Namespace, config.Locks[0].Name,
		clients.CoreV1(), clients.CoordinationV1(), resourcelock.ResourceLockConfig{Identity: config.Identity})
}
