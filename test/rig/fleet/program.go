package fleet

import (
	"fmt"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Program is a worker built on one library.
type Program string

// The workers. ClientGo, the newest release, has only Lease locks.
const (
	Leasehold   Program = "leasehold"
	ClientGo    Program = "client-go"
	ClientGoOld Program = "client-go-v0.23"
	Concurrency Program = "concurrency"
)

// Build returns the path of the program. The first call may take minutes.
func (p Program) Build() (string, error) {
	switch p {
	case Leasehold:
		return testenv.Build("test/rig/worker/leasehold")
	case ClientGo:
		return testenv.Build("test/peers/clientgo")
	case ClientGoOld:
		return testenv.BuildIn("test/peers/v0.23", "github.com/leasehold/leasehold/test/peers/clientgo")
	case Concurrency:
		return testenv.Build("test/peers/concurrency")
	}
	return "", fmt.Errorf("unknown worker program %q", p)
}
