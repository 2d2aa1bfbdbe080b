package locktest_test

import (
	"testing"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/backends/memory"
)

func ExampleTestStore() {
	// In a test file, this is func TestConformance(t *testing.T).
	_ = func(t *testing.T) {
		locktest.TestStore(t, func(t *testing.T) locktest.Subject {
			lock := memory.New(t.Name())
			return locktest.Subject{
				Store:  lock.Stores()[0],
				Delete: func() error { lock.Delete(); return nil },
				Stall:  func() error { lock.Hang(); return nil },
				// Nobody else can write to a record in this process's memory.
				Waive: []locktest.Hook{locktest.Wipe, locktest.Blank, locktest.Garble, locktest.Usurp},
			}
		})
	}
}
