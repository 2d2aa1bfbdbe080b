package manual_test

import (
	"context"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
)

var (
	podName    string
	etcdConfig clientv3.Config
)

func runControllers(ctx context.Context) { <-ctx.Done() }

func Example_bothLocks() {
	oldLock, err := configmap.New(restConfig, "shop", "billing")
	check(err)
	newLock, err := lease.New(restConfig, "shop", "billing")
	check(err)
	lock, err := multi.New(oldLock, newLock)
	check(err)
	_ = lock
}

func Example_fromClientGo() {
	lock, err := lease.New(restConfig, "shop", "billing")
	check(err)
	elector, err := election.New(lock, election.Config{Identity: podName})
	check(err)
	err = elector.RunOnce(ctx, func(ctx context.Context, _ *election.Term) error {
		runControllers(ctx) // must block until they have all stopped
		return nil
	})
	if err != nil {
		log.Fatal(err) // lost or overrun: restart, as OnStoppedLeading did
	}
}

func Example_fromConcurrency() {
	lock, err := etcd.New(etcdConfig, "/elections/billing") // the prefix given to NewElection
	check(err)
	elector, err := election.New(lock, election.Config{Identity: podName})
	check(err)
	check(elector.RunOnce(ctx, work))
}
