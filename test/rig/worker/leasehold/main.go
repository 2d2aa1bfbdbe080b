// Command leasehold is the worker that leasehold elects.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/etcdconn"
	"github.com/leasehold/leasehold/test/rig/worker/kubeconn"
)

func main() { worker.Main(campaign) }

func campaign(ctx context.Context, c *worker.Candidate) error {
	lock, err := open(c)
	if err != nil {
		return err
	}
	config := election.Config{
		Identity: c.Identity, Priority: c.Priority,
		LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod, MaxLeaseDuration: c.MaxLeaseDuration,
	}
	if c.Crowded {
		config.Logger, config.NoProofOfDeath = slog.New(slog.DiscardHandler), true
	}
	if c.Shards > 0 {
		return joinGroup(ctx, c, lock, config)
	}
	if c.Gated {
		return campaignGated(ctx, c, lock, config)
	}
	elector, err := election.New(lock, config)
	if err != nil {
		return err
	}
	for {
		err := elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
			c.WorkOn(ctx, 0, worker.Term{Token: term.Token(), Valid: term.Valid, Over: term.Context().Done()})
			return nil
		})
		// On a starved machine even this work can be late. In a crowd that is a loss like any other.
		if !c.Crowded || !errors.Is(err, election.ErrOverrun) {
			return err
		}
		time.Sleep(c.RetryPeriod)
	}
}

type cluster struct {
	config  *rest.Config
	options []lease.Option
}

var clusterFor = worker.Sharing(func(c *worker.Candidate) (cluster, error) {
	config := kubeconn.Config(c)
	if !c.Crowded && c.Neighbours == 0 || config.Host == "" {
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

// Locks share a connection only if they have the very same dial options.
var etcdConfigFor = worker.Sharing(func(c *worker.Candidate) (clientv3.Config, error) { return etcdconn.Config(c), nil })

func open(c *worker.Candidate) (election.Lock, error) {
	kube, err := clusterFor(c)
	if err != nil {
		return nil, err
	}
	for i := range c.Neighbours {
		if err := kube.follow(c.Locks[0].Namespace, fmt.Sprint("neighbour-", i)); err != nil {
			return nil, err
		}
	}
	members := make([]election.Lock, len(c.Locks))
	for i, lock := range c.Locks {
		switch lock.Kind {
		case worker.Etcd:
			config, _ := etcdConfigFor(c)
			members[i], err = etcd.New(config, lock.Name)
		case worker.Postgres:
			members[i], err = postgres.New(c.Postgres, lock.Name)
		case worker.File:
			members[i], err = file.New(lock.Name)
		case worker.Lease:
			members[i], err = lease.New(kube.config, lock.Namespace, lock.Name, kube.options...)
		case worker.ConfigMap:
			members[i], err = configmap.New(kube.config, lock.Namespace, lock.Name, kube.options...)
		default:
			err = fmt.Errorf("unknown kind of lock %q", lock.Kind)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return multi.New(members...)
}
