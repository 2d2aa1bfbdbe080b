package survey

import (
	"fmt"

	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/printable"
)

// Namesake is the lock of the other Kubernetes kind with the same name.
func Namesake(lock lockspec.Lock) lockspec.Lock {
	if lock.Kind == lockspec.Lease {
		lock.Kind = lockspec.ConfigMap
	} else {
		lock.Kind = lockspec.Lease
	}
	return lock
}

// Split describes two of the locks that have different holders, neither of them
// stale, and is empty if there are none. Only the user knows whether the locks
// belong together, so the text says that it assumes so.
func Split(snapshots ...Snapshot) (text string) {
	for i, a := range snapshots {
		for _, b := range snapshots[i+1:] {
			first, second := a.Pulse, b.Pulse
			if a.Holder == b.Holder || first == NoHolder || first == Stale || second == NoHolder || second == Stale {
				continue
			}
			seen := fmt.Sprintf("%s and %s; if these locks are one election,", a.Holding(), b.Holding())
			if first.Live() && second.Live() {
				return seen + " there are two leaders"
			}
			text = seen + " there may be two leaders, though not both were seen to renew"
		}
	}
	return text
}

// Holding says who holds the lock, fit for a terminal.
func (s *Snapshot) Holding() string {
	return printable.Text(s.Identity()) + " holds " + printable.Text(s.Lock)
}
