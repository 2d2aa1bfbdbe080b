package etcd

import (
	"cmp"
	"sync"

	"github.com/leasehold/leasehold/election/driver"
)

// shadow lays the candidates of etcd's concurrency package over the record.
//
// Unless they wait for us, the oldest is the holder. Its key may go because its
// lease ran out, before it knows that itself, and the record underneath could
// then be taken at once. So that record reads as Blanked, which is waited out,
// until a later claim replaces it.
type shadow struct {
	mu   sync.Mutex
	cast bool
	// token is the greatest that was seen under a session.
	token uint64
}

func (h *shadow) observe(s *snapshot) driver.Observation {
	seen := s.observation()
	h.mu.Lock()
	defer h.mu.Unlock()
	switch oldest := s.rival(); {
	case oldest != nil:
		h.cast, h.token = true, max(h.token, seen.Token)
		seen.Alive = true
		seen.Record = driver.Record{
			// An Election stores what it proclaims, and a Mutex nothing.
			State: driver.Held, Holder: cmp.Or(string(oldest.Value), string(oldest.Key)), Rest: string(oldest.Key),
			Token: seen.Token, Duration: seen.Duration, MaxDuration: seen.MaxDuration, Transitions: seen.Transitions,
		}
	case h.cast && seen.Token <= h.token:
		seen.State, seen.Holder, seen.Native, seen.Seq, seen.Card = driver.Blanked, "", false, 0, driver.Card{}
	}
	return seen
}
