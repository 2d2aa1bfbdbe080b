// Command leasehold is the worker that leasehold elects.
package main

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func main() { worker.Main(campaign) }

func campaign(ctx context.Context, w *worker.Worker) error {
	lock, err := open(w.Config, w.Locks)
	if err != nil {
		return err
	}
	elector, err := election.New(lock, election.Config{
		Identity: w.Identity, LeaseDuration: w.LeaseDuration, RenewDeadline: w.RenewDeadline, RetryPeriod: w.RetryPeriod,
	})
	if err != nil {
		return err
	}
	return elector.Run(ctx, func(_ context.Context, term *election.Term) error {
		w.Work(term.Token(), term.Valid, term.Context().Done())
		return nil
	})
}

func open(config worker.Config, locks []worker.Lock) (election.Lock, error) {
	if len(locks) == 1 {
		return openOne(config, locks[0])
	}
	var members []election.Lock
	for _, lock := range locks {
		member, err := openOne(config, lock)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return multi.New(members...)
}

func openOne(config worker.Config, lock worker.Lock) (election.Lock, error) {
	if lock.Kind == worker.Etcd {
		return etcd.New(clientv3.Config{Endpoints: config.Endpoints}, lock.Name)
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", config.Kubeconfig)
	if err != nil {
		return nil, err
	}
	switch lock.Kind {
	case worker.Lease:
		return lease.New(restConfig, lock.Namespace, lock.Name)
	case worker.ConfigMap:
		return configmap.New(restConfig, lock.Namespace, lock.Name)
	}
	return nil, fmt.Errorf("unknown kind of lock %q", lock.Kind)
}
