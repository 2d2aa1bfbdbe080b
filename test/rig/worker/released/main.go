// Command released is the worker that is built on the released leasehold, and so uses only its API.
package main

import (
	"context"
	"fmt"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/etcdconn"
	"github.com/leasehold/leasehold/test/rig/worker/kubeconn"
)

func main() { worker.Main(campaign) }

func campaign(ctx context.Context, c *worker.Candidate) error {
	lock, err := open(c, c.Locks)
	if err != nil {
		return err
	}
	elector, err := election.New(lock, election.Config{
		Identity: c.Identity, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
	})
	if err != nil {
		return err
	}
	return elector.Run(ctx, func(_ context.Context, term *election.Term) error {
		c.Work(term.Token(), term.Valid, term.Context().Done())
		return nil
	})
}

func open(c *worker.Candidate, locks []worker.Lock) (election.Lock, error) {
	switch lock := locks[0]; {
	case len(locks) > 1:
		members := make([]election.Lock, len(locks))
		for i := range locks {
			var err error
			if members[i], err = open(c, locks[i:i+1]); err != nil {
				return nil, err
			}
		}
		return multi.New(members...)
	case lock.Kind == worker.Etcd:
		return etcd.New(etcdconn.Config(c), lock.Name)
	case lock.Kind == worker.Lease:
		return lease.New(kubeconn.Config(c), lock.Namespace, lock.Name)
	case lock.Kind == worker.ConfigMap:
		return configmap.New(kubeconn.Config(c), lock.Namespace, lock.Name)
	default:
		return nil, fmt.Errorf("the release has no lock of kind %q", lock.Kind)
	}
}
