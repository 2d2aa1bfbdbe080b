// Command clientgo is the worker that client-go elects. The module in ../v0.23
// builds the same source on the last release that has every type of lock,
// and the build tag clientgo38 puts in the elector of v0.38.
package main

import (
	"context"
	"net"
	"strings"
	"sync"

	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/kubeconn"
)

func main() { worker.Main(campaign) }

var silence = sync.OnceFunc(func() { klog.SetLogger(klog.Logger{}) })

func campaign(ctx context.Context, c *worker.Candidate) error {
	if c.Crowded {
		silence()
	}
	kube, err := clientsFor(c)
	if err != nil {
		return err
	}
	var lockType strings.Builder
	for _, lock := range c.Locks {
		lockType.WriteString(lock.Kind + "s")
	}
	// client-go starts the work in a goroutine and doesn't wait for it. A service that drains does.
	working := make(chan struct{}, 1)
	work := func(term context.Context, leading func() bool) {
		working <- struct{}{}
		defer func() { <-working }()
		if term.Err() == nil {
			c.Work(0, leading, term.Done())
		}
	}
	for ctx.Err() == nil {
		// A service exits when it loses, so nothing is carried over to its next campaign.
		lock, err := resourcelock.New(lockType.String(), c.Locks[0].Namespace, c.Locks[0].Name, kube.core, kube.coordination,
			resourcelock.ResourceLockConfig{Identity: c.Identity})
		if err != nil {
			return err
		}
		if err := elect(ctx, c, lock, work); err != nil {
			return err
		}
	}
	working <- struct{}{}
	return nil
}

type clients struct {
	core         *corev1.CoreV1Client
	coordination *coordinationv1.CoordinationV1Client
}

var clientsFor = worker.Sharing(func(c *worker.Candidate) (kube clients, err error) {
	config := kubeconn.Config(c)
	// The default of 5 requests a second would throttle short timings, and starve a shared client.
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
})
