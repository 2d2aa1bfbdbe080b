package e2e_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/worker"
)

var releases = []release{
	oldClientGo(worker.ConfigMap), oldClientGo(worker.ConfigMap, worker.Lease), oldClientGo(worker.Lease),
	{fleet.ClientGo, []string{worker.Lease}},
	leasehold(worker.ConfigMap), leasehold(worker.ConfigMap, worker.Lease), leasehold(worker.Lease),
}

func (r release) sharesALockWith(other release) bool {
	return slices.ContainsFunc(r.kinds, func(kind string) bool { return slices.Contains(other.kinds, kind) })
}

func TestRollingUpgradeAndRollback(t *testing.T) {
	t.Parallel()
	for name, path := range map[string][3]release{
		"ConfigMap to Lease": {oldClientGo(worker.ConfigMap), leasehold(worker.ConfigMap, worker.Lease), leasehold(worker.Lease)},
		"Lease to etcd":      {{fleet.ClientGo, []string{worker.Lease}}, leasehold(worker.Lease, worker.Etcd), leasehold(worker.Etcd)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, brisk)
			replicas := make([]*fleet.Worker, 10)
			for i := range replicas {
				replicas[i] = s.start(path[0])
			}
			s.leader()
			for _, next := range []release{path[1], path[2], path[1], path[0]} {
				for i, old := range replicas {
					replicas[i] = s.start(next)
					s.stop(old)
					s.leader()
				}
				assert.Contains(t, replicas, s.leader())
			}
		})
	}
}

// Over both orders of a pair, each takes over from the other after a shutdown and after a crash.
func TestPairsThatShareALockTakeTurns(t *testing.T) {
	t.Parallel()
	for _, a := range releases {
		for _, b := range releases {
			if !a.sharesALockWith(b) {
				continue
			}
			t.Run(a.String()+"/"+b.String(), func(t *testing.T) {
				s := newScene(t, brisk)
				first := s.start(a)
				s.awaitWork(first)
				second := s.start(b)
				// Long enough for a standby that misreads the record to take it.
				time.Sleep(brisk.LeaseDuration + 2*brisk.RetryPeriod)
				s.stop(first)
				s.awaitWork(second)

				third := s.start(a)
				time.Sleep(brisk.RetryPeriod)
				second.Crash()
				s.awaitWork(third)
			})
		}
	}
}

func TestPairsThatShareNoLockBothLead(t *testing.T) {
	t.Parallel()
	for i, a := range releases {
		for _, b := range releases[:i] {
			if a.sharesALockWith(b) {
				continue
			}
			t.Run(a.String()+"/"+b.String(), func(t *testing.T) {
				s := newScene(t, brisk)
				s.start(a)
				s.start(b)
				s.awaitOverlap()
			})
		}
	}
}
