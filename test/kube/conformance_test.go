package kube_test

import (
	"testing"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestConformanceWithEveryVerb(t *testing.T) { conformance(t, full) }

func TestConformanceWithGetCreateUpdate(t *testing.T) { conformance(t, minimal) }

func conformance(t *testing.T, user *testenv.User) {
	eachKindAlone(t, func(t *testing.T, kind kuberecord.Kind) {
		locktest.TestStore(t, func(t *testing.T) locktest.Subject {
			p, wire := newPlace(t, kind), tcpRelay(t, server.Addr)
			return locktest.Subject{
				Store:  p.lock(testenv.Via(user.Config(), wire.Addr())).Stores()[0],
				Delete: p.delete, Garble: p.garble, Usurp: p.setHolder, Edit: p.label,
				Wipe:       func() error { return p.edit(object{"spec": nil, "metadata": object{"annotations": nil}}) },
				Blank:      func() error { return p.setHolder("") },
				Disconnect: func() error { wire.Reset(); return nil },
				Stall:      func() error { wire.Cut(); return nil },
			}
		})
	})
}
