package chaos

import (
	"slices"
	"sync"
	"time"
)

// write is one step of work, as the resource receives it.
type write struct {
	worker string
	// began is when the term that sent it took its first step.
	began    time.Duration
	token    uint64
	accepted bool
}

// resource refuses a write whose token is below one that it has accepted.
type resource struct {
	mu      sync.Mutex
	highest uint64
	ledger  []write
	// inTransit has an entry for each seat that is cut off.
	inTransit map[*seat][]write
}

func (r *resource) send(from *seat, w write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if held, cut := r.inTransit[from]; cut {
		r.inTransit[from] = append(held, w)
		return
	}
	r.receive(w)
}

func (r *resource) receive(w write) {
	w.accepted = w.token >= r.highest
	r.highest = max(r.highest, w.token)
	r.ledger = append(r.ledger, w)
}

// cut holds a seat's writes back until heal. They were sent during a valid term,
// so nothing but their token can stop them once a successor has written.
func (r *resource) cut(from *seat) (heal func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inTransit == nil {
		r.inTransit = map[*seat][]write{}
	}
	r.inTransit[from] = nil
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, w := range r.inTransit[from] {
			r.receive(w)
		}
		delete(r.inTransit, from)
	}
}

// writes returns what has arrived so far, in order. Entries never change.
func (r *resource) writes() []write {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.ledger)
}
