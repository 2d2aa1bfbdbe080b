package etcd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestOneMemberOfThreeFails(t *testing.T) {
	t.Parallel()
	// A standby checks a silent watch after a third of the lease.
	timings := election.Config{LeaseDuration: 15 * time.Second, RenewDeadline: 13 * time.Second, RetryPeriod: 500 * time.Millisecond}
	// Each fault returns its cure.
	for name, fault := range map[string]func(*site, *testenv.EtcdMember, *relay.TCP) func() error{
		"black-holed": func(_ *site, _ *testenv.EtcdMember, network *relay.TCP) func() error {
			network.Cut()
			return func() error { network.Heal(); return nil }
		},
		"frozen": func(s *site, m *testenv.EtcdMember, _ *relay.TCP) func() error {
			require.NoError(s, m.Pause())
			return m.Resume
		},
		"killed": func(_ *site, m *testenv.EtcdMember, _ *relay.TCP) func() error {
			m.Kill()
			return m.Start
		},
		"defragmenting": func(s *site, m *testenv.EtcdMember, _ *relay.TCP) func() error {
			for i := range 8 {
				s.do(clientv3.OpPut(fmt.Sprint("/ballast/", i), strings.Repeat("x", 1<<19)))
			}
			throughout(time.Second, func() {
				_, err := s.admin.Defragment(s.ctx, m.Addr)
				require.NoError(s, err)
			})
			return func() error { return nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := ownSite(t, testenv.EtcdOptions{Members: 3})
			for _, leads := range []bool{false, true} {
				leader, err := s.cluster.Leader()
				require.NoError(t, err)
				i := slices.IndexFunc(s.cluster.Members, func(m *testenv.EtcdMember) bool { return (m == leader) == leads })
				victim := s.cluster.Members[i]
				// Both candidates start out on the member that fails.
				network := s.relay(victim.Addr)
				config := s.cluster.Config(append([]string{network.Addr()}, slices.Delete(s.cluster.Endpoints(), i, i+1)...)...)

				race := s.race(timings)
				a := race.enter("a", config)
				first := race.term(1)
				b := race.standby("b", config)
				race.keeps(first, time.Second)
				cure := fault(s, victim, network)
				race.keeps(first, outlast)

				a.stop()
				second := race.term(2)
				require.NoError(t, cure())
				race.keeps(second, time.Second)
				b.stop()
			}
		})
	}
}

func TestWatchResumesPastACompaction(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	network := s.relay(s.cluster.Members[0].Addr)
	race := s.race(roomy)
	a := race.enter("a", s.cluster.Config())
	race.term(1)
	b := race.standby("b", s.cluster.Config(network.Addr()))

	network.Refuse()
	c := race.standby("c", s.cluster.Config())
	a.stop()
	race.term(2)
	_, err := s.admin.Compact(s.ctx, s.revision(), clientv3.WithCompactPhysical())
	require.NoError(t, err)
	network.Heal()
	s.until("the standby catches up", func() bool { return b.Status().Leader == "c" })
	c.stop()
	assert.Same(t, b, race.term(3).of)
}

func TestRestoreKeepsOneLeaderAndRisingTokens(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	member := s.cluster.Members[0]
	race := s.race(brisk)
	a := race.enter("a", s.cluster.Config())
	race.term(1)
	a.stop()
	// The snapshot holds a lock that is free.
	member.Stop()
	snapshot, err := member.Snapshot()
	require.NoError(t, err)
	require.NoError(t, member.Start())

	for range 20 {
		s.do(clientv3.OpPut("/other/data", ""))
	}
	b := race.enter("b", s.cluster.Config())
	race.term(2)
	c := race.standby("c", s.cluster.Config())
	before := s.revision()
	member.Kill()
	require.NoError(t, member.Restore(snapshot))
	require.NoError(t, member.Start())
	require.Less(t, s.revision(), before, "a restore rewinds revisions")

	race.term(3).of.stop()
	race.term(4)
	assert.Contains(t, b.log.String()+c.log.String(), "went back to an earlier state")
}

func (s *site) setSpaceAlarm(action pb.AlarmRequest_AlarmAction) {
	_, err := pb.NewMaintenanceClient(s.admin.ActiveConnection()).Alarm(s.ctx, &pb.AlarmRequest{Action: action, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
	require.NoError(s, err)
}

func TestSpaceAlarm(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	race := s.race(brisk)
	a := race.enter("a", s.cluster.Config())
	race.term(1)
	b := race.standby("b", s.cluster.Config())

	s.setSpaceAlarm(pb.AlarmRequest_ACTIVATE)
	s.until("the leader says why", a.logged("etcd is out of space"))
	a.stop()
	s.until("the standby says why", b.logged("alarm disarm"))
	assert.Equal(t, 1, race.count())

	s.setSpaceAlarm(pb.AlarmRequest_DEACTIVATE)
	assert.Same(t, b, race.term(2).of)
}

func TestSpaceAlarmIsLoggedOnceAndNeverAsOver(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	race := s.race(roomy)
	a := race.enter("a", s.cluster.Config())
	first := race.term(1)
	// The alarm allows no new lease, so this one must outlast a stall of the machine.
	s.until("the alive key is there", func() bool { return s.aliveLease() != 0 })
	s.do(clientv3.OpPut(s.name+".alive", s.get(s.dial()).Holder, clientv3.WithLease(s.longLease())))

	s.setSpaceAlarm(pb.AlarmRequest_ACTIVATE)
	race.keeps(first, 4*roomy.RetryPeriod)
	s.until("the leader says why", a.logged("etcd is out of space"))
	assert.Equal(t, 1, strings.Count(a.log.String(), "etcd is out of space"))
	assert.NotContains(t, a.log.String(), "succeed again")
}

func TestFullEtcdConfirmsRenewalsOnlyWhileAlive(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{})
	c := s.acquired(s.dial())
	s.do(clientv3.OpPut(s.name+".alive", c.last.Holder, clientv3.WithLease(s.longLease())))
	s.setSpaceAlarm(pb.AlarmRequest_ACTIVATE)

	for range 3 {
		require.NoError(t, c.renew())
		require.ErrorIs(t, c.seen.Warning, rpctypes.ErrNoSpace, "a put is refused even in the branch not taken")
	}
	c.last.Duration *= 2
	require.ErrorIs(t, c.renew(), rpctypes.ErrNoSpace, "a longer duration must be stored")
	c.last.Duration /= 2

	s.setSpaceAlarm(pb.AlarmRequest_DEACTIVATE)
	require.NoError(t, c.renew())
	require.NoError(t, c.seen.Warning)

	s.setSpaceAlarm(pb.AlarmRequest_ACTIVATE)
	s.do(clientv3.OpDelete(s.name + ".alive"))
	err := c.renew()
	require.ErrorIs(t, err, rpctypes.ErrNoSpace)
	assert.NotErrorAs(t, err, new(*driver.DeniedError))
}
