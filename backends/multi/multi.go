// Package multi joins locks into one that is held only while all of them are.
// That is how a service moves from one lock to another: a release that holds both
// excludes the releases before it and those after it.
package multi

import (
	"fmt"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/lockset"
)

// New joins two or more locks of any kind. They are acquired in the order given:
// put the old lock first, and a ConfigMap before a Lease, as client-go does.
func New(locks ...driver.Lock) (driver.Lock, error) {
	if len(locks) < 2 {
		return nil, fmt.Errorf("multi: got %d locks but needs at least 2, the old one and the new one; a single lock can be used as it is", len(locks))
	}
	stores, err := lockset.Members(locks...)
	if err != nil {
		return nil, fmt.Errorf("multi: %w", err)
	}
	return joined(stores), nil
}

type joined []driver.Store

func (j joined) Stores() []driver.Store { return j }
