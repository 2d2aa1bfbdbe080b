package memory_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/backends/memory"
)

func TestConformance(t *testing.T) {
	hook := func(act func()) func() error {
		return func() error {
			act()
			return nil
		}
	}
	locktest.TestStore(t, func(*testing.T) locktest.Subject {
		lock := memory.New("x")
		return locktest.Subject{
			Store: lock.Stores()[0], Delete: hook(lock.Delete), Stall: hook(lock.Hang),
			Waive: []locktest.Hook{locktest.Wipe, locktest.Blank, locktest.Garble, locktest.Usurp},
		}
	})
}

func TestFaultsBelongToOneClient(t *testing.T) {
	lock, down := memory.New("x"), errors.New("down")
	failing := lock.Client()
	get := func(l *memory.Lock) error {
		_, err := l.Stores()[0].Dial(false).Get(t.Context())
		return err
	}
	failing.Fail(down)
	require.ErrorIs(t, get(failing), down)
	require.NoError(t, get(lock))
	failing.Heal()
	require.NoError(t, get(failing))
}
