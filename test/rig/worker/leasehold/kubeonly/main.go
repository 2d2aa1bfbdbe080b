// Command kubeonly is leasehold's worker with no other stores than client-go has.
package main

import (
	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/ours"
	"github.com/leasehold/leasehold/test/rig/worker/ours/onkube"
)

func main() {
	worker.Main(ours.Stores{worker.Lease: onkube.Open, worker.ConfigMap: onkube.Open}.Campaign)
}
