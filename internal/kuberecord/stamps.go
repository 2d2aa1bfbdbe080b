package kuberecord

import (
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Stamps chooses the renewal times of one lock. client-go's standbys compare them in
// whole seconds, and would not count a write that looks like the last.
type Stamps struct {
	mu   sync.Mutex
	last time.Time
}

// Next is the time to store for a renewal or release on basis. Writes that are too
// Frequent for a second each ask for a longer wait instead.
func (s *Stamps) Next(basis *driver.Observation, w *driver.Write) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.Frequent() {
		// The lease may stretch before this write is answered, and the next then
		// needs another second than this one.
		if w.MaxDuration != 0 && s.last.Before(w.Time) {
			s.last = w.Time
		}
		return w.Time
	}
	if s.last = time.Unix(max(s.last.Unix(), basis.Renewed.Unix())+1, 0); s.last.Before(w.Time) {
		s.last = w.Time
	}
	return s.last
}
