package etcdrules

import (
	"slices"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Shrinks keeps a renewal that shortens the lease from landing after a later one.
//
// It can land for as long as the record has the bytes of its basis, and a renewal that
// writes nothing leaves it those. So until its fate is known, longer renewals must write.
type Shrinks struct {
	mu sync.Mutex
	// These describe the claim with the greatest token, as only that can hold the record.
	holder         string
	token, lastSeq uint64
	open           []shrink
}

type shrink struct {
	seq      uint64
	duration time.Duration
}

// Admit comes before a renewal is sent. It returns the basis to decide on, or
// driver.ErrConflict for a shrink that has been overtaken already.
func (s *Shrinks) Admit(basis *driver.Observation, w *driver.Write) (*driver.Observation, error) {
	if w.MaxDuration == 0 {
		return basis, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder == "" || w.Token > s.token {
		s.holder, s.token, s.lastSeq, s.open = w.Holder, w.Token, 0, nil
	}
	current := w.Holder == s.holder
	if !w.Overlap && w.Duration < basis.Duration {
		if !current || w.Seq < s.lastSeq {
			return basis, driver.ErrConflict
		}
		s.open = append(s.open, shrink{w.Seq, w.Duration})
	}
	if current {
		s.lastSeq = max(s.lastSeq, w.Seq)
		if !slices.ContainsFunc(s.open, func(o shrink) bool { return o.duration < w.Duration }) {
			return basis, nil
		}
	}
	// Decide skips no write on a record that isn't known to be the claim's own.
	doubted := *basis
	doubted.Native = false
	return &doubted, nil
}

// Answered follows etcd's own answer to a renewal, which can then land no more. Nor
// can earlier ones, if it succeeded and had no way to skip its write.
func (s *Shrinks) Answered(t *Txn, succeeded bool) {
	if t.MaxDuration == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(o shrink) bool {
		return t.Holder == s.holder && (o.seq == t.Seq || o.seq < t.Seq && succeeded && t.Skip == 0)
	})
}
