package chaos

import (
	"fmt"
	"os"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// usage is what one process holds. Without /proc, descriptors and residentBytes are zero.
type usage struct {
	worker.Usage
	process       string
	descriptors   int
	residentBytes int
}

func measure(w *fleet.Worker) usage {
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", w.PID()))
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", w.PID()))
	var size, resident int
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	return usage{Usage: w.Usage(), process: w.Name, descriptors: len(descriptors), residentBytes: resident * os.Getpagesize()}
}
