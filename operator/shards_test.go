package operator_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/operator"
)

func (s *site) createMany() (names []string) {
	for i := range 40 {
		names = append(names, fmt.Sprint("object-", i))
	}
	s.create(names...)
	return names
}

func TestNewOwnerReconcilesAShardThatMoves(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*replica){
		"at shutdown":    func(r *replica) { r.stop() },
		"after its loss": func(r *replica) { r.lock.Hang() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			names := s.createMany()
			a, b := s.replica(), s.replica()
			first, second := a.control(operator.NewShardedController), b.control(operator.NewShardedController)
			a.start()
			first.has(s, 0, names...)
			b.start()
			s.eventually("the newcomer reconciles", func() bool { return len(second.seen()) > 0 })

			leave(a)
			before := first.seen()
			for _, name := range names {
				second.has(s, before[name], name)
			}
			a.lock.Heal()
			if name == "after its loss" {
				highest := slices.Max(slices.Collect(maps.Values(before)))
				s.eventually("the loser works again", func() bool { return slices.Max(slices.Collect(maps.Values(first.seen()))) > highest })
			}
		})
	}
}

func TestLeaderAmongShardsStaysWhileReplicasJoin(t *testing.T) {
	s := newSite(t)
	names := s.createMany()
	var replicas []*replica
	var tasks []*task
	var gated []*tally
	for range 3 {
		r, task := s.replica(), newTask()
		sharded := r.control(operator.NewShardedController)
		replicas, tasks, gated = append(replicas, r), append(tasks, task), append(gated, r.control(operator.NewGatedController))
		r.start(task)
		s.eventually("the newcomer reconciles", func() bool { return len(sharded.seen()) > 0 })
	}
	ctx := await(s, "the leader's runnable", tasks[0].began)
	gated[0].has(s, 0, names...)
	othersLead := func() bool { return tasks[1].hasBegun() || tasks[2].hasBegun() }
	s.never("the lead moves", func() bool { return ctx.Err() != nil || othersLead() || len(gated[1].seen())+len(gated[2].seen()) > 0 })

	replicas[0].lock.Hang()
	assert.ErrorIs(t, replicas[0].result(), election.ErrLost)
	s.eventually("another leads", othersLead)
}

func TestShardsReportWhereTheElectionWould(t *testing.T) {
	s := newSite(t)
	probes, metrics := s.port().Addr(), s.port().Addr()
	s.options.HealthProbeBindAddress, s.options.Metrics.BindAddress = probes, metrics
	s.replica(operator.WithShards(7)).start()
	s.serves(http.DefaultClient, "http://"+probes+"/healthz?verbose", "[+]leaderElection ok")
	s.serves(http.DefaultClient, "http://"+metrics+"/metrics", fmt.Sprintf("leasehold_shards_owned{name=%q} 7", s.options.LeaderElectionID))
}

func TestLateShardedControllerNeedsWithShards(t *testing.T) {
	s := newSite(t)
	s.create("one")
	r := s.replica().start()
	await(s, "election", r.Elected())
	assert.ErrorContains(t, operator.NewShardedController(r.Manager).For(&corev1.ConfigMap{}).Complete(new(tally)), "WithShards")
	r.stop()
	require.NoError(t, r.result())

	r = s.replica(operator.WithShards(4)).start()
	await(s, "election", r.Elected())
	r.control(operator.NewShardedController).has(s, 0, "one")
}

func TestShardsRefuseTwoLocks(t *testing.T) {
	s := newSite(t)
	s.options.LeaderElectionResourceLock = "configmapsleases"
	assert.ErrorContains(t, operator.NewShardedController(s.onServer().Manager).For(&corev1.ConfigMap{}).Complete(new(tally)), "single store")
}
