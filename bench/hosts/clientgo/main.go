// Command clientgo hosts client-go's candidates. The module in ../../v0.23 builds
// the same source on the last release that has every type of lock.
package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/host/kubehost"
)

func main() {
	klog.SetLogger(logr.Discard())
	host.Main(campaign)
}

func campaign(ctx context.Context, c *host.Candidate) error {
	kube, err := clusters.For(c, connect)
	if err != nil {
		return err
	}
	var lockType strings.Builder
	for _, lock := range c.Locks {
		lockType.WriteString(lock.Kind + "s")
	}
	for ctx.Err() == nil {
		// A service exits when it loses, so nothing is carried over to its next campaign.
		lock, err := resourcelock.New(lockType.String(), c.Locks[0].Namespace, c.Locks[0].Name, kube.core, kube.coordination,
			resourcelock.ResourceLockConfig{Identity: fmt.Sprint("candidate-", c.ID)})
		if err != nil {
			return err
		}
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: lock, ReleaseOnCancel: c.Tuned,
			LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { c.Work(term, 0) },
				OnStoppedLeading: func() {},
			},
		})
		if err != nil {
			return err
		}
		elector.Run(ctx)
	}
	return nil
}

type cluster struct {
	core         *corev1.CoreV1Client
	coordination *coordinationv1.CoordinationV1Client
}

var clusters host.Sharing[cluster]

func connect(c *host.Candidate) (kube cluster, err error) {
	config := kubehost.Config(c.Server)
	// The default of 5 requests a second would starve a shared client.
	config.QPS = -1
	// A dialer of its own keeps the client out of the process's cache of connections.
	config.Dial = new(net.Dialer).DialContext
	if c.Tuned {
		config.Timeout = c.RenewDeadline / 2
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return kube, err
	}
	if kube.core, err = corev1.NewForConfigAndClient(config, client); err != nil {
		return kube, err
	}
	kube.coordination, err = coordinationv1.NewForConfigAndClient(config, client)
	return kube, err
}
