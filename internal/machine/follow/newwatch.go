package follow

import "github.com/leasehold/leasehold/internal/machine/tick"

// NewWatch returns a watch that has yet to be opened, for a record that has no Follower.
func NewWatch(t *tick.Tick) Watch { return Watch{t: t} }
