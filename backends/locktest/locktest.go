// Package locktest checks that a store keeps the contract of package driver.
//
// It suits stores with and without a watch or a history, stores that vouch for
// their holder with Observation.Alive, and stores that deny overlapping writes.
package locktest

import (
	"testing"

	"github.com/leasehold/leasehold/election/driver"
)

// Subject is a store under test. Its hooks act behind the store's back, as a
// person or another program would. A check of safety whose hook is missing fails,
// unless Waive names that hook. Edit, Backup and Disconnect are optional.
type Subject struct {
	// Store must not hold a record yet.
	Store driver.Store

	// Delete removes the record and all that belongs to it.
	Delete func() error
	// Wipe removes the record, and leaves the empty object that held it. Only a
	// driver.Historian needs it.
	Wipe func() error
	// Blank clears the holder without marking the record as released.
	Blank func() error
	// Garble makes the record unreadable, in another way for each text.
	Garble func(text string) error
	// Usurp writes holder into the record as another library would.
	Usurp func(holder string) error
	// Edit changes something beside the record, such as a label.
	Edit func() error
	// Backup copies the record and its version, and returns what puts them back.
	Backup func() (restore func() error, err error)

	// Disconnect breaks the open connections or watches. New ones work.
	Disconnect func() error
	// Stall leaves every later call unanswered.
	Stall func() error

	// Waive lists the hooks for what can't happen to this store. The checks that
	// need them are skipped.
	Waive []Hook
}

// Hook names a field of Subject that a check of safety needs.
type Hook string

// The hooks that must be given or waived.
const (
	Delete Hook = "Delete"
	Wipe   Hook = "Wipe"
	Blank  Hook = "Blank"
	Garble Hook = "Garble"
	Usurp  Hook = "Usurp"
	Stall  Hook = "Stall"
)

// TestStore runs each check as a parallel subtest, on a Subject of its own from
// newSubject. A check that takes over a minute fails.
func TestStore(t *testing.T, newSubject func(t *testing.T) Subject) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.try(t, newSubject(t))
		})
	}
}
