package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestRunLeavesNothingBehind(t *testing.T) {
	leavesNoGoroutines(t)
	wire := tcpRelay(t, server.Addr)
	config, err := full.CertConfig()
	require.NoError(t, err)
	config = testenv.Via(config, wire.Addr())
	lock, err := multi.New(newPlace(t, kuberecord.ConfigMap).lock(config), newPlace(t, kuberecord.Lease).lock(config, lease.WithEvents()))
	require.NoError(t, err)

	c := campaign(t, lock, "a", steady)
	term := c.awaitTerm()
	wire.Silence()
	c.keeps(term, 6)
	c.stop()
	eventually(t, "the sockets close", func() bool { return wire.Stats().Open == 0 })
}

func TestStandbyWatchesInsteadOfReading(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p, proxy := newPlace(t, kind), kubeRelay(t)
		leader := campaign(t, p.lock(full.Config()), "a", steady)
		first := leader.awaitTerm()
		standby := campaign(t, p.lock(proxy.Config(full.Config())), "b", steady)
		standby.awaitLeader("a")
		eventually(t, "the standby watches", func() bool { return proxy.Counts()["watch"] > 0 })
		// It polls until the watch has caught up, which takes a while on a busy machine.
		var before map[string]int
		for began := time.Now(); !maps.Equal(before, proxy.Counts()); leader.keeps(first, 5) {
			require.Less(t, time.Since(began), patience, "the standby goes on reading")
			before = proxy.Counts()
		}

		require.NoError(t, p.label())
		leader.keeps(first, 10)
		assert.Equal(t, before, proxy.Counts())

		leader.stop()
		assert.Greater(t, standby.awaitTerm().Token(), first.Token())
	})
}

func TestRoleWithoutTheLeaseLeavesTheConfigMapToOthers(t *testing.T) {
	t.Parallel()
	old := isolatedPlace(t, kuberecord.ConfigMap)
	next := place{t, kuberecord.Lease, old.namespace, old.name}
	for verb, leases := range map[string][]string{"get": nil, "create": {"get", "watch"}} {
		config := old.user(testenv.Rules{"configmaps": testenv.AllVerbs, "leases": leases}).Config()
		both, err := multi.New(old.lock(config), next.lock(config))
		require.NoError(t, err)
		upgraded := campaign(t, both, "new", brief)
		upgraded.awaitLog(fmt.Sprintf("verb=%s resource=leases namespace=%s", verb, old.namespace))

		replica := campaign(t, old.lock(config), "old", steady)
		replica.keeps(replica.awaitTerm(), 5)
		assert.Empty(t, upgraded.terms)
		upgraded.stop()
		replica.stop()
	}
}

func TestMissingNamespaceIsNamedAndAwaited(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p := newPlace(t, kind)
		p.namespace = p.name
		c := campaign(t, p.lock(server.Admin()), "a", brief)
		c.awaitLog(fmt.Sprintf(`namespace \"%s\" does not exist`, p.namespace))
		require.NoError(t, server.CreateNamespace(p.namespace))
		c.awaitTerm()
	})
}

func TestApplicationsLimitsDoNotApply(t *testing.T) {
	t.Parallel()
	config := full.Config()
	config.RateLimiter, config.QPS, config.Burst, config.Timeout = flowcontrol.NewFakeNeverRateLimiter(), 0.001, 1, time.Nanosecond
	c := campaign(t, newPlace(t, kuberecord.Lease).lock(config), "a", steady)
	c.keeps(c.awaitTerm(), 5)
}

func TestThrottlingIsRiddenOutQuietly(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		const spell = 4 * time.Second
		proxy := kubeRelay(t)
		c := campaign(t, newPlace(t, kind).lock(proxy.Config(full.Config())), "a", steady)
		term := c.awaitTerm()
		var refused atomic.Int64
		end := time.Now().Add(spell)
		proxy.SetHook(func(relay.Request) relay.Fault {
			if time.Now().After(end) {
				return relay.Fault{}
			}
			refused.Add(1)
			return relay.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second}
		})
		time.Sleep(spell)
		c.keeps(term, 3)
		assert.NotZero(t, refused.Load())
		assert.Less(t, refused.Load(), int64(spell/steady.RetryPeriod), "fewer requests than a healthy leader sends")
	})
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p, wire := newPlace(t, kind), tcpRelay(t, server.Addr)
		config := testenv.Via(full.Config(), wire.Addr())
		leader := campaign(t, p.lock(config), "a", brief)
		term := leader.awaitTerm()
		standby := campaign(t, p.lock(config), "b", brief)
		standby.awaitLeader("a")

		wire.Silence()
		leader.keeps(term, uint64(brief.LeaseDuration/brief.RetryPeriod))
		assert.Empty(t, standby.terms)
		leader.stop()
		standby.awaitTerm()
	})
}

// It isn't parallel, because the other tests share the server.
func TestServerRestart(t *testing.T) {
	// The window has to cover the server's start on a busy machine.
	long := election.Config{LeaseDuration: 4 * time.Minute, RenewDeadline: 3 * time.Minute, RetryPeriod: 500 * time.Millisecond}
	var leaders, standbys []*candidate
	var terms []*election.Term
	for i, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
		p := newPlace(t, kind)
		leaders = append(leaders, campaign(t, p.lock(full.Config()), "a", long))
		terms = append(terms, leaders[i].awaitTerm())
		standbys = append(standbys, campaign(t, p.lock(full.Config()), "b", long))
		standbys[i].awaitLeader("a")
	}
	server.Kill()
	require.NoError(t, server.Start())
	for i, leader := range leaders {
		leader.keeps(terms[i], 3)
		assert.Empty(t, standbys[i].terms)
		leader.stop()
		standbys[i].awaitTerm()
	}
}

// seatApart moves a user to a stock priority level that the other tests don't use.
// Each write holds seats of its level for as long as a webhook waits.
func seatApart(t *testing.T, user *testenv.User) {
	schema := json.RawMessage(fmt.Sprintf(`{"metadata":{"generateName":"apart-"},"spec":{
		"priorityLevelConfiguration":{"name":"workload-high"},"matchingPrecedence":900,
		"rules":[{"subjects":[{"kind":"User","user":{"name":%q}}],
		"resourceRules":[{"verbs":["*"],"apiGroups":["*"],"resources":["*"],"namespaces":["*"]}]}]}}`, user.Name))
	require.NoError(t, server.Do(http.MethodPost, "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", schema, nil))
}

func TestSlowWebhook(t *testing.T) {
	// A third of the lease, like 5 s of 15 s.
	const delay = 3 * time.Second
	scaled := election.Config{LeaseDuration: 9 * time.Second, RenewDeadline: 6 * time.Second, RetryPeriod: 1200 * time.Millisecond}
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for name, verbs := range map[string][]string{"every verb": testenv.AllVerbs, "get, create, update": testenv.MinimalVerbs} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := isolatedPlace(t, kind)
				hook := p.startWebhook()
				user := p.user(rules(verbs))
				seatApart(t, user)
				c := campaign(t, p.lock(user.Config()), "a", scaled)
				term := c.awaitTerm()
				// Once a patch has been seen to work, the leader relies on them.
				hook.stallOnce.Store(int64(delay))
				c.keeps(term, 2)
				hook.delay.Store(int64(delay))
				select {
				case <-term.Context().Done():
					assert.NoError(t, context.Cause(term.Context()))
				case <-time.After(2 * scaled.LeaseDuration):
				}
				hook.delay.Store(0)
			})
		}
	})
}

func TestDeletedLock(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for name, user := range map[string]*testenv.User{"every verb": full, "get, create, update": minimal} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := newPlace(t, kind)
				leader := campaign(t, p.lock(user.Config()), "a", brief)
				first := leader.awaitTerm()
				standby := campaign(t, p.lock(user.Config()), "b", brief)
				standby.awaitLeader("a")

				deleted := time.Now()
				require.NoError(t, p.delete())
				var second *election.Term
				select {
				case second = <-leader.terms:
				case second = <-standby.terms:
				case <-time.After(patience):
					require.FailNow(t, "nobody leads again")
				}
				assert.GreaterOrEqual(t, time.Since(deleted), brief.LeaseDuration)
				assert.False(t, first.Valid())
				assert.Equal(t, uint64(1), leader.Stats().Losses["deleted"])
				assert.Greater(t, second.Token(), first.Token())
			})
		}
	})
}
