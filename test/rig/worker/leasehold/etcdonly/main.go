// Command etcdonly is leasehold's worker with no other store than concurrency has.
package main

import (
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/ours"
	"github.com/leasehold/leasehold/test/rig/worker/ours/onetcd"
)

func main() { worker.Main(ours.Stores{worker.Etcd: onetcd.Open}.Campaign) }
