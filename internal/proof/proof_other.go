//go:build !linux

package proof

import (
	"os"

	"github.com/leasehold/leasehold/internal/machine"
)

// Hold returns nil: only Linux gives proof.
func Hold(string) *os.File { return nil }

// Held returns no claims.
func Held() []string { return nil }

// Offer does nothing.
func Offer(string) {}

// Release does nothing.
func Release(string) {}

// Probe finds no proof.
func Probe(string) machine.Proof { return machine.NoProof }

// Discard does nothing.
func Discard(string) {}

// Sweep does nothing.
func Sweep() {}
