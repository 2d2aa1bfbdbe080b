package etcd_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestSteadyLeaderAddsNoRevisions(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	race := s.race(roomy)
	race.enter("a", s.cluster.Config())
	first := race.term(1)
	race.standby("b", s.cluster.Config())
	s.untilSteady(s.revision, func() {})
	race.keeps(first, 0)
}

// It isn't parallel, so that every new goroutine is its own.
func TestRunLeavesNothingBehind(t *testing.T) {
	s := siteOn(t, shared)
	s.revision()
	network := s.relay(shared.Members[0].Addr)
	before := goleak.IgnoreCurrent()

	race := s.race(roomy)
	a := race.enter("a", shared.Config(network.Addr()))
	first := race.term(1)
	b := race.standby("b", shared.Config(network.Addr()))
	s.until("the alive key is there", func() bool { return s.aliveLease() != 0 })
	network.Reset()
	race.keeps(first, 0)
	a.stop()
	race.term(2)
	b.stop()

	assert.Zero(t, s.aliveLease())
	assert.Nil(t, s.guard())
	s.until("the connections are closed", func() bool { return network.Stats().Open == 0 })
	goleak.VerifyNone(t, before)
}

func TestSilentConnectionIsReplaced(t *testing.T) {
	s := newSite(t)
	network := s.relay(shared.Members[0].Addr)
	race := s.race(roomy)
	race.enter("a", shared.Config(network.Addr()))
	first := race.term(1)
	race.keeps(first, time.Second)
	network.Silence()
	race.keeps(first, 0)
	s.untilSteady(s.recordRevision, func() {})
}

func TestLeaderKeepsItsTermWhenRequestsOutlastTheNativeLease(t *testing.T) {
	s := newSite(t)
	network := s.relay(shared.Members[0].Addr)
	race := s.race(roomy)
	race.enter("a", shared.Config(network.Addr()))
	first := race.term(1)
	race.keeps(first, time.Second)
	network.Delay(3*time.Second, 0)
	race.keeps(first, outlast)
	network.Heal()
}

func TestCutOffLeaderIsWaitedOut(t *testing.T) {
	s := newSite(t)
	network := s.relay(shared.Members[0].Addr)
	race := s.race(brisk)
	race.enter("a", shared.Config(network.Addr()))
	race.term(1)
	b := race.standby("b", shared.Config())
	s.until("the alive key is there", func() bool { return s.aliveLease() != 0 })

	// The native lease ends long before the leader could expect it to.
	network.Cut()
	_, _ = s.admin.Revoke(s.ctx, s.aliveLease())
	assert.Same(t, b, race.term(2).of)
	network.Heal()
}

func TestLosingTheAliveKeyCostsNothing(t *testing.T) {
	s := newSite(t)
	race := s.race(roomy)
	race.enter("a", shared.Config())
	first := race.term(1)
	race.standby("b", shared.Config())
	for _, lose := range []func(){
		func() { _, _ = s.admin.Revoke(s.ctx, s.aliveLease()) },
		func() { s.do(clientv3.OpDelete(s.name + ".alive")) },
		func() { s.do(clientv3.OpPut(s.name+".alive", "without a lease")) },
	} {
		s.until("the alive key is there", func() bool { return s.aliveLease() != 0 })
		lose()
		race.keeps(first, 0)
	}
	s.untilSteady(s.recordRevision, func() {})
	assert.Equal(t, 1, race.count())
}

func TestDeletingTheLockForcesAFailoverAfterAFullWait(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"both keys": ".", "only the record": ".record"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			race := s.race(brisk)
			a := race.enter("a", shared.Config())
			race.term(1)
			race.standby("b", shared.Config())
			s.until("the alive key is there", func() bool { return s.aliveLease() != 0 })

			deleted := time.Now()
			s.do(clientv3.OpDelete(s.name+key, clientv3.WithPrefix()))
			assert.GreaterOrEqual(t, race.term(2).began.Sub(deleted), brisk.LeaseDuration)
			losses := a.Stats().Losses
			assert.EqualValues(t, 1, losses["deleted"]+losses["overwritten"], "the leader must notice, not lapse")
		})
	}
}

func TestOddNamesAndIdentitiesRoundTrip(t *testing.T) {
	s := newSite(t)
	const odd = `a "b"/c_d <script>&узел`
	s = s.named(s.name + odd)
	race := s.race(roomy)
	a := race.enter(odd, shared.Config())
	race.term(1)
	status := race.standby("b", shared.Config()).Status()
	assert.Equal(t, odd, status.Leader)
	assert.Equal(t, "etcd/"+s.name, status.Lock)
	a.stop()
	race.term(2)
}

func TestLongOutageIsQuietAndNeedsNoRestart(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	race := s.race(brisk)
	a := race.enter("a", s.cluster.Config())
	first := race.term(1)
	s.cluster.Members[0].Kill()
	s.until("the term lapses", func() bool { return !first.Valid() })
	s.until("many requests have failed", func() bool {
		var failed uint64
		for kind, n := range a.Stats().Requests {
			if kind.Outcome == "error" {
				failed += n
			}
		}
		return failed > 60
	})
	require.NoError(t, s.cluster.Members[0].Start())
	race.term(2)
	a.stop()
	assert.Less(t, strings.Count(a.log.String(), "\n"), 15, a.log.String())
}
