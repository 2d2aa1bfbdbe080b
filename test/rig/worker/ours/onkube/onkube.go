// Package onkube opens a worker's Leases and ConfigMaps.
package onkube

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/kubeconn"
)

// Open also has c's Neighbours followed.
func Open(c *worker.Candidate, lock worker.Lock) (election.Lock, error) {
	kube, err := clusterFor(c)
	if err != nil {
		return nil, err
	}
	if lock.Kind == worker.ConfigMap {
		return configmap.New(kube.config, lock.Namespace, lock.Name, kube.options...)
	}
	for i := range c.Neighbours {
		if err := kube.follow(lock.Namespace, fmt.Sprint("neighbour-", i)); err != nil {
			return nil, err
		}
	}
	return lease.New(kube.config, lock.Namespace, lock.Name, kube.options...)
}

type cluster struct {
	config  *rest.Config
	options []lease.Option
}

// The members of a multi-lock get one cluster between them.
func clusterFor(c *worker.Candidate) (cluster, error) {
	if known, ok := clusters.Load(c); ok {
		return known.(cluster), nil
	}
	kube, err := connect(c)
	if len(c.Locks) > 1 {
		clusters.Store(c, kube)
	}
	return kube, err
}

var clusters sync.Map

var connect = worker.Sharing(func(c *worker.Candidate) (cluster, error) {
	config := kubeconn.Config(c)
	if !c.Crowded && c.Neighbours == 0 {
		return cluster{config: config}, nil
	}
	transport, err := lease.NewTransport(config)
	return cluster{config, []lease.Option{lease.WithTransport(transport)}}, err
})

// follow lasts as long as the process.
func (k cluster) follow(namespace, name string) error {
	lock, err := lease.New(k.config, namespace, name, k.options...)
	if err != nil {
		return err
	}
	elector, err := election.New(lock, election.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		go func() { _ = elector.Follow(context.Background()) }()
	}
	return err
}
