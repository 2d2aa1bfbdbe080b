// Package store has the simulated stores. Each call takes effect at one instant;
// time, the network and permissions are the engine's business.
package store

import (
	"errors"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
)

// Store keeps one record.
type Store interface {
	// Get returns the state, which is the same pointer until it changes.
	Get() *driver.Observation
	// Write is Acquire, Renew or Release of a driver.Conn.
	Write(op machine.Op, basis *driver.Observation, w *driver.Write) (*driver.Observation, error)
	// Request is that of a driver.Requester.
	Request(basis *driver.Observation, r *driver.Request) (*driver.Observation, error)
	// LookBack is that of a driver.Historian.
	LookBack(claimed *driver.Observation) (driver.Past, error)

	// The rest act behind the candidates' backs.
	Delete()
	Blank()
	Garble(text string)
	Edit()
	// Backup returns a function that puts the present state back, unannounced.
	Backup() (restore func())
}

// revisions go back with a restore but never repeat, as on a server where other
// objects are written too.
type revisions struct{ restores uint64 }

func (r *revisions) after(last uint64) uint64 {
	const stride = 1 << 20
	return (last/stride+1)*stride + r.restores
}

// history is what a store can replay of its states.
type history struct {
	// past is all states before the present one.
	past driver.Past
	// founder is the last claim on a missing record, and founding what came before it.
	founder  *driver.Observation
	founding driver.Past
}

func (h *history) note(from, to *driver.Observation) {
	if from.State != driver.Absent {
		h.past.Note(&from.Record)
	} else if to.State == driver.Held {
		h.founder, h.founding = to, h.past
	}
}

var errNoHistory = errors.New("the history doesn't reach back to the claim")

// LookBack implements Store.
func (h *history) LookBack(claimed *driver.Observation) (driver.Past, error) {
	if h.founder == nil || !h.founder.Equal(&claimed.Record) {
		return driver.Past{}, errNoHistory
	}
	return h.founding, nil
}
