package election

import "github.com/leasehold/leasehold/election/driver"

// Lock is what candidates compete for. The packages under backends make them.
type Lock = driver.Lock

// AlwaysLead returns a lock for --leader-elect=false. It excludes nobody: the work
// starts at once, and its term lasts until it returns.
func AlwaysLead() Lock { return alwaysLead{} }

type alwaysLead struct{}

func (alwaysLead) Stores() []driver.Store { return nil }
