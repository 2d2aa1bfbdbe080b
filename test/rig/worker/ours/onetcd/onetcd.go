// Package onetcd opens a worker's locks in etcd.
package onetcd

import (
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/etcdconn"
)

// Locks share a connection only if they have the very same dial options.
var configFor = worker.Sharing(func(c *worker.Candidate) (clientv3.Config, error) { return etcdconn.Config(c), nil })

// Open doesn't connect.
func Open(c *worker.Candidate, lock worker.Lock) (election.Lock, error) {
	config, _ := configFor(c)
	return etcd.New(config, lock.Name)
}
