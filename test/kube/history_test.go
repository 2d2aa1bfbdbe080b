package kube_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestNewcomerWaitsOutADeletedLock(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for name, user := range map[string]*testenv.User{"with watch": full, "without": minimal} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p, network := newPlace(t, kind), tcpRelay(t, server.Addr)
				config := full.Config()
				config.Host = "https://" + network.Addr()
				first := campaign(t, p.lock(config), "a", brief).awaitTerm()
				network.Cut()
				defer network.Heal()
				require.NoError(t, p.delete())

				second := campaign(t, p.lock(user.Config()), "b", brief).awaitTerm()
				require.False(t, first.Valid(), "two leaders")
				require.Greater(t, second.Token(), first.Token())
			})
		}
	})
}

func TestLookBack(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		wipe := func(p place) error {
			return p.edit(object{"spec": nil, "metadata": object{"annotations": nil}})
		}
		for name, c := range map[string]struct {
			precreated bool
			vanish     func(place) error
		}{"new": {}, "made empty": {precreated: true}, "deleted": {vanish: place.delete}, "wiped": {vanish: wipe}} {
			t.Run(name, func(t *testing.T) {
				p := isolatedPlace(t, kind)
				conn := p.dial(p.user(rules(testenv.AllVerbs), p.name).Config())
				var want driver.Past
				if c.precreated {
					require.NoError(t, p.create(object{}))
					require.NoError(t, p.label())
				}
				if c.vanish != nil {
					earlier := newClaim()
					earlier.acquire(t, conn)
					require.NoError(t, c.vanish(p))
					want = driver.Past{Used: true, Token: earlier.Token, Duration: earlier.Duration}
				}
				past, err := conn.(driver.Historian).LookBack(t.Context(), newClaim().acquire(t, conn))
				require.NoError(t, err)
				require.Equal(t, want, past)
			})
		}
	})
}

// Priority and fairness gives kube-system's patches another level than its updates.
func TestTermIsKeptWhileOnlyPatchesAreQueued(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p, network := newPlace(t, kind), kubeRelay(t)
		a := campaign(t, p.lock(network.Config(full.Config())), "a", election.Config{LeaseDuration: 10 * time.Second, RetryPeriod: 500 * time.Millisecond})
		term := a.awaitTerm()
		var updates atomic.Int64
		network.SetHook(func(r relay.Request) relay.Fault {
			if r.Verb == "update" && updates.Add(1) == 1 {
				return relay.Fault{Delay: 700 * time.Millisecond}
			}
			return relay.Fault{Hang: r.Verb == "patch"}
		})
		a.keeps(term, 5)
	})
}
