// Command leasehold is the worker that leasehold elects, on any store.
package main

import (
	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/ours"
	"github.com/leasehold/leasehold/test/rig/worker/ours/onetcd"
	"github.com/leasehold/leasehold/test/rig/worker/ours/onkube"
)

func main() {
	worker.Main(ours.Stores{
		worker.Lease: onkube.Open, worker.ConfigMap: onkube.Open, worker.Etcd: onetcd.Open,
		worker.Postgres: func(c *worker.Candidate, lock worker.Lock) (election.Lock, error) {
			return postgres.New(c.Postgres, lock.Name)
		},
		worker.File: func(_ *worker.Candidate, lock worker.Lock) (election.Lock, error) { return file.New(lock.Name) },
	}.Campaign)
}
