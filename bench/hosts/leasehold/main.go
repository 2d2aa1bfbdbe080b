// Command leasehold hosts leasehold's candidates.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/host/etcdhost"
	"github.com/leasehold/leasehold/bench/internal/host/kubehost"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func main() { host.Main(campaign) }

func campaign(ctx context.Context, c *host.Candidate) error {
	lock, err := open(c)
	if err != nil {
		return err
	}
	elector, err := election.New(lock, election.Config{
		Identity: fmt.Sprint("candidate-", c.ID), Logger: slog.New(slog.DiscardHandler),
		LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
		// The candidates stand for processes on different machines.
		NoProofOfDeath: true,
	})
	if err != nil {
		return err
	}
	for {
		err := elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
			c.Work(ctx, term.Token())
			return nil
		})
		// On a starved machine even this work can be late. That is a loss like any other.
		if !errors.Is(err, election.ErrOverrun) {
			return err
		}
		time.Sleep(c.RetryPeriod)
	}
}

type cluster struct {
	config    *rest.Config
	transport *lease.Transport
}

var clusters host.Sharing[cluster]

func connect(c *host.Candidate) (cluster, error) {
	config := kubehost.Config(c.Server)
	transport, err := lease.NewTransport(config)
	return cluster{config, transport}, err
}

func open(c *host.Candidate) (election.Lock, error) {
	if c.Locks[0].Kind == worker.Etcd {
		return etcd.New(etcdhost.Config(c.Server), c.Locks[0].Name)
	}
	kube, err := clusters.For(c, connect)
	if err != nil {
		return nil, err
	}
	members := make([]election.Lock, len(c.Locks))
	for i, lock := range c.Locks {
		newLock := lease.New
		if lock.Kind == worker.ConfigMap {
			newLock = configmap.New
		}
		if members[i], err = newLock(kube.config, lock.Namespace, lock.Name, lease.WithTransport(kube.transport)); err != nil {
			return nil, err
		}
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return multi.New(members...)
}
