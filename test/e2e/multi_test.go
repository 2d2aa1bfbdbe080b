package e2e_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

var bothLocks = leasehold(worker.ConfigMap, worker.Lease)

func TestMembersInOppositeOrders(t *testing.T) {
	s := newScene(t, brisk)
	for range 2 {
		s.start(bothLocks)
		s.start(leasehold(worker.Lease, worker.ConfigMap))
	}
	// Each release sets the standbys racing for the two locks from opposite ends.
	for range 6 {
		leader := s.leader()
		s.stop(leader)
		s.startWith(leader.Program, leader.Config)
	}
	s.leader()
}

func isLeaseWrite(r relay.Request) bool { return r.Resource == "leases" && r.Method != http.MethodGet }

func TestBrokenMemberStarvesNobody(t *testing.T) {
	t.Parallel()
	allow := func(verbs ...string) func(*scene, *worker.Config) func() {
		return func(s *scene, _ *worker.Config) func() {
			require.NoError(s.t, s.user.SetRules(testenv.Rules{"configmaps": testenv.AllVerbs, "leases": verbs}, lockName))
			return func() { require.NoError(s.t, s.user.SetRules(fullRole, lockName)) }
		}
	}
	hang := func(match func(relay.Request) bool) func(*scene, *worker.Config) func() {
		return func(s *scene, config *worker.Config) func() {
			requests := s.viaRequestRelay(config)
			requests.SetHook(func(r relay.Request) relay.Fault { return relay.Fault{Hang: match(r)} })
			return func() { requests.SetHook(nil) }
		}
	}
	// With only the writes broken, the multi-lock does take the ConfigMap, and has to give it back.
	for name, breakLease := range map[string]func(*scene, *worker.Config) (mend func()){
		"denied":        allow(),
		"writes denied": allow("get", "watch"),
		"unreachable":   hang(func(r relay.Request) bool { return r.Resource == "leases" }),
		"writes hang":   hang(isLeaseWrite),
	} {
		for _, modest := range []release{oldClientGo(worker.ConfigMap), leasehold(worker.ConfigMap)} {
			t.Run(name+"/"+modest.String(), func(t *testing.T) {
				s := newScene(t, brisk)
				config := s.config(bothLocks)
				mend := breakLease(s, &config)
				greedy := s.startWith(fleet.Leasehold, config)
				time.Sleep(2 * brisk.RetryPeriod)
				other := s.start(modest)
				s.awaitWork(other)
				assert.Equal(t, other.Name, s.History()[0].Worker, "the multi-lock led without its Lease")

				mend()
				s.stop(other)
				s.awaitWork(greedy)
			})
		}
	}
}

func TestCrashBetweenTheAcquisitions(t *testing.T) {
	t.Parallel()
	for _, heir := range []release{bothLocks, leasehold(worker.ConfigMap), leasehold(worker.Lease), oldClientGo(worker.ConfigMap, worker.Lease)} {
		t.Run(heir.String(), func(t *testing.T) {
			s := newScene(t, brisk)
			config := s.config(bothLocks)
			var halfway atomic.Bool
			s.viaRequestRelay(&config).SetHook(func(r relay.Request) relay.Fault {
				if isLeaseWrite(r) {
					halfway.Store(true)
				}
				return relay.Fault{Hang: halfway.Load()}
			})
			victim := s.startWith(fleet.Leasehold, config)
			s.eventually(halfway.Load, "the Lease was never written")
			victim.Crash()

			var held struct {
				Metadata struct{ Annotations map[string]string }
			}
			require.NoError(t, kube.Do(http.MethodGet, testenv.Path("configmaps", s.namespace, lockName), nil, &held))
			require.Contains(t, held.Metadata.Annotations["control-plane.alpha.kubernetes.io/leader"], victim.Name)
			s.start(heir)
			s.start(bothLocks)
			s.leader()
			assert.NotEqual(t, victim.Name, s.History()[0].Worker)
		})
	}
}
