package fleet

import (
	"fmt"

	"github.com/leasehold/leasehold/internal/testenv"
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
		return testenv.Build("internal/worker/leasehold")
	case ClientGo:
		return testenv.Build("peers/clientgo")
	case ClientGoOld:
		return testenv.BuildIn("peers/v0.23", "github.com/leasehold/leasehold/peers/clientgo")
	case Concurrency:
		return testenv.Build("peers/concurrency")
	}
	return "", fmt.Errorf("unknown worker program %q", p)
}
