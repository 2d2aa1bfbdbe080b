package etcd

import (
	"cmp"
	"sync"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// shadow lays the candidates of etcd's concurrency package over the record.
type shadow struct {
	mu sync.Mutex
	etcdrules.Shadow
}

func (h *shadow) observe(s *snapshot) driver.Observation {
	seen, rival := s.observation(), s.rival()
	if rival != nil {
		// An Election stores what it proclaims, and a Mutex nothing.
		etcdrules.HeldBySession(&seen, cmp.Or(string(rival.Value), string(rival.Key)), string(rival.Key))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Cover(&seen, rival != nil)
	return seen
}
