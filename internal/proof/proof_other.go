//go:build !linux

package proof

import (
	"os"

	"github.com/leasehold/leasehold/internal/machine"
)

// Hold returns nil: only Linux gives proof.
func Hold(string) *os.File { return nil }

// Probe finds no proof.
func Probe(string) machine.Proof { return machine.NoProof }

// Discard does nothing.
func Discard(string) {}

// Sweep does nothing.
func Sweep() {}
