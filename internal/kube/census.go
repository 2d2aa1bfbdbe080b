package kube

import (
	"errors"
	"sync/atomic"
)

// leasesPerLock is how many Leases a namespace may have, for each of ours, for its
// watch to be shared. So the traffic stays in proportion to our own.
const leasesPerLock = 4

var errCrowded = errors.New("most Leases in the namespace are other people's")

// census counts one transport's locks in a namespace. Unlike a count of watches, it
// doesn't start over when a stream or a link is replaced.
type census struct {
	// conns are the open ones, of which a running lock mostly has one.
	conns atomic.Int64
	// crowdedAt is how many there were when the namespace last had too many others.
	crowdedAt atomic.Int64
	watches   watches
}

func (t *Transport) censusOf(collection string) *census {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.censuses[collection] == nil {
		t.censuses[collection] = new(census)
	}
	return t.censuses[collection]
}

// crowded judges a namespace that has at least so many Leases, and remembers if it is.
func (c *census) crowded(leases int, ours int64) bool {
	if int64(leases) <= leasesPerLock*ours {
		return false
	}
	c.crowdedAt.Store(ours)
	return true
}

// worthATry waits for twice as many locks, since each try has the server list the namespace.
func (c *census) worthATry() bool { return c.conns.Load() >= 2*c.crowdedAt.Load() }
