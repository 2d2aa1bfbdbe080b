// Command leasehold runs programs under a leader election, and inspects, diagnoses
// and simulates elections.
package main

import (
	"os"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/supervise"
)

func main() {
	supervise.TakeOver()
	os.Exit(exitStatus(newRoot().ExecuteC()))
}
