package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

func runText(t *testing.T, text string) *sim.Result {
	t.Helper()
	s, err := sim.Read("test", strings.NewReader(text))
	require.NoError(t, err)
	result, err := s.Run(t.Context())
	require.NoError(t, err)
	return result
}

func threeReplicas(release, options, events string) string {
	return fmt.Sprintf("duration: 4m\npods: [{replicas: 3, release: '%s', %s}]\nevents: [%s]", release, options, events)
}

func causes(r *sim.Result) string {
	if len(r.Overlaps) == 0 {
		return ""
	}
	return r.Overlaps[0].Cause
}

var everyLock = []string{"leases", "configmaps", "etcd", "configmapsleases"}

// Each row shows that a fault bites, and what it does to each library.
func TestFaults(t *testing.T) {
	t.Parallel()
	type outcome struct {
		lost  bool
		cause string
	}
	kept, lost := outcome{}, outcome{lost: true}
	for _, c := range []struct {
		events, options     string
		clientGo, leasehold outcome
	}{
		{"{at: 30s, do: partition, who: leader, for: 9s}", "", kept, kept},
		{"{at: 30s, do: partition, who: leader, for: 40s}", "", lost, lost},
		{"{at: 30s, do: fail, for: 13s}", "", lost, lost},
		{"{at: 30s, do: lose-requests, for: 3s}", "", lost, kept},
		{"{at: 30s, do: lose-replies, for: 3s}", "", lost, kept},
		{"{at: 30s, do: late-writes, by: 20s, for: 13s}", "", lost, lost},
		{"{at: 30s, do: throttle, retry-after: 1s, for: 8s}", "", kept, kept},
		{"{at: 30s, do: throttle, retry-after: 1s, for: 13s}", "", lost, lost},
		{"{at: 30s, do: slow, latency: 7s, for: 1m}", "", kept, kept},
		{"{at: 30s, do: slow, latency: 7s, for: 1m}", "request-timeout: 5s", lost, kept},
		{"{at: 30s, do: queue, latency: 20s, for: 10s}", "", lost, lost},
		{"{at: 30s, do: dead-connections, who: leader}", "", lost, kept},
		{"{at: 30s, do: deny, verbs: [update, patch], for: 13s}", "", lost, lost},
		{"{do: deny, verbs: [watch, patch]}, {at: 30s, do: edit, every: 5s}", "", kept, kept},
		{"{at: 30s, do: clock-step, by: -1h, who: leader}, {at: 40s, do: clock-step, by: 1h, who: standby}", "", kept, kept},
		{"{at: 30s, do: pause, who: leader, for: 30s}", "", outcome{true, "outstayed"}, lost},
		{"{at: 30s, do: restart, who: leader}", "drain: 25s, release-on-cancel: true", outcome{false, "early-release"}, kept},
		{"{do: slow-drain, by: 25s}, {at: 30s, do: restart, who: leader}", "", outcome{false, "outstayed"}, kept},
		{"", "identity: twin", outcome{false, "same-identity"}, kept},
		{"{at: 30s, do: partition, who: leader, for: 30s}, {at: 31s, do: delete}", "", outcome{true, "tampering"}, lost},
		{"{at: 30s, do: partition, who: leader, for: 30s}, {at: 31s, do: blank}", "", outcome{true, "tampering"}, lost},
		{"{at: 30s, do: partition, who: leader, for: 30s}, {at: 31s, do: restore, by: 31s}", "", outcome{true, "tampering"}, lost},
		{"{at: 9s, do: clock-drift, rate: -50%, who: leader}, {at: 30s, do: partition, who: leader, for: 1m}", "",
			outcome{true, "clock-rates"}, outcome{true, "clock-rates"}},
	} {
		check := func(release string, want outcome) {
			r := runText(t, threeReplicas(release, c.options, c.events))
			assert.Equal(t, want, outcome{r.Jobs[0].Losses > 0, causes(r)}, "%s %s %s", release, c.options, c.events)
			assert.Empty(t, r.Violations, "%s %s", release, c.events)
		}
		check("client-go:leases", c.clientGo)
		for _, lock := range everyLock {
			check("leasehold:"+lock, c.leasehold)
		}
	}
}

func TestTimeWithoutALeader(t *testing.T) {
	t.Parallel()
	const crash = "{at: 30s, do: crash, who: leader, for: 1h}"
	for _, c := range []struct {
		lock, options, events string
		least, most           time.Duration
	}{
		{"leases", "", "{at: 30s, do: restart, who: leader}", 0, 100 * time.Millisecond},
		{"leases", "", "{at: 20s, do: silent-watches}, {at: 30s, do: restart, who: leader}", 100 * time.Millisecond, 6 * time.Second},
		{"leases", "", crash, 13 * time.Second, 15100 * time.Millisecond},
		{"etcd", "", crash, 16 * time.Second, 18 * time.Second},
		{"etcd", "", "{at: 30s, do: expire-lease, every: 3s}", 0, 0},
		{"leases", "", "{at: 30s, do: garble}", 15 * time.Second, 15100 * time.Millisecond},
		// The proof of death serves the restarted process, and any other on its host.
		{"leases", "", "{at: 30s, do: crash, who: leader}", time.Second, 1100 * time.Millisecond},
		{"leases", "same-host: true", crash, 0, 500 * time.Millisecond},
		{"leases", "drain: 1m, grace: 5s", "{at: 30s, do: restart, who: leader}", time.Second, 1100 * time.Millisecond},
	} {
		r := runText(t, threeReplicas("leasehold:"+c.lock, c.options, c.events))
		gap := time.Duration(r.Jobs[0].LongestGap)
		assert.True(t, r.OK && c.least <= gap && gap <= c.most, "%+v: %s, gap %s", c, r.Verdict, gap)
	}
}

func TestNewcomerAfterTampering(t *testing.T) {
	t.Parallel()
	const scenario = `
duration: 2m
pods: [{name: a, release: 'leasehold:%[1]s@%[2]s'}, {name: b, release: 'leasehold:%[1]s', start: 22s}]
events: [{at: 20s, do: partition, who: a, for: 40s}, %[3]s]`
	const deletion, noWatch = "{at: 21s, do: delete}", ", {at: 0s, do: deny, who: b, verbs: [watch]}"
	for _, c := range []struct{ lock, lease, events, cause string }{
		{"leases", "15s", deletion, ""},
		{"configmaps", "15s", deletion, ""},
		{"etcd", "15s", deletion, ""},
		{"leases", "15s", deletion + noWatch, ""},
		{"leases", "40s", deletion, ""},
		// Beyond the promise: nothing is left to tell of the leader, or of its longer lease.
		{"leases", "40s", deletion + noWatch, "tampering"},
		{"leases", "15s", "{at: 21s, do: restore, by: 21s}", "tampering"},
	} {
		r := runText(t, fmt.Sprintf(scenario, c.lock, c.lease, c.events))
		assert.Equal(t, c.cause, causes(r), "%+v", c)
		assert.Empty(t, r.Violations, "%+v", c)
	}
}

func TestAnElectionThatNeverRecoversIsAFault(t *testing.T) {
	t.Parallel()
	r := runText(t, threeReplicas("client-go:configmaps", "", "{at: 30s, do: garble}"))
	require.Len(t, r.Violations, 1)
	assert.Equal(t, "recovery", r.Violations[0].Rule)

	assert.True(t, runText(t, threeReplicas("leasehold:leases", "", "{at: 30s, do: fail}")).OK, "the fault never ends")
}

func TestRollouts(t *testing.T) {
	t.Parallel()
	const events = "{at: 20s, do: rollout, to: 'leasehold:leases@20s'}, {at: 100s, do: rollback}"
	for kind, finalPods := range map[string]string{"deployment": `^app-[678]$`, "statefulset": `^app-[012]$`} {
		r := runText(t, threeReplicas("leasehold:leases", "kind: "+kind, events))
		assert.True(t, r.OK)
		for _, term := range r.Terms {
			if during := func(s time.Duration) bool { return term.From <= sim.Seconds(s) && sim.Seconds(s) < term.To }; during(90 * time.Second) {
				assert.Contains(t, term.Release, "@20s", kind)
			}
		}
		last := r.Terms[len(r.Terms)-1]
		assert.Equal(t, "leasehold:leases", last.Release)
		assert.Regexp(t, finalPods, last.Pod)
	}
}

// Whether an old patch wins a round of admission depends on how the delay falls
// against the renewals, so this tries many delays and phases.
func TestSlowAdmissionCostsNoTerm(t *testing.T) {
	t.Parallel()
	const scenario = `
duration: 10m
pods: [{replicas: 2, release: 'leasehold:%s'}]
events: [%s {do: slow-admission, at: 30s, for: 1m, every: 91.237s, latency: %s}]`
	for delay := time.Second; delay < 6*time.Second; delay += 250 * time.Millisecond {
		for _, role := range []string{"", "{do: deny, verbs: [watch]},", "{do: deny, verbs: [watch, patch]},"} {
			for _, lock := range []string{"leases", "configmapsleases"} {
				r := runText(t, fmt.Sprintf(scenario, lock, role, delay))
				assert.Zero(t, r.Jobs[0].Losses, "%s %s %s", lock, role, delay)
			}
		}
	}
	r := runText(t, fmt.Sprintf(scenario, "leases", "", "6.5s"))
	assert.NotZero(t, r.Jobs[0].Losses, "two rounds of admission don't fit in the window")
}

func TestQueueIsNotFlooded(t *testing.T) {
	t.Parallel()
	for service := 500 * time.Millisecond; service <= 2500*time.Millisecond; service += 250 * time.Millisecond {
		for _, omen := range []string{"edit", "throttle, for: 2s", "fail, for: 2s", "lose-requests, for: 2s"} {
			r := runText(t, threeReplicas("leasehold:leases", "", fmt.Sprintf("{at: 20s, do: %s}, {do: queue, at: 29s, latency: %s}", omen, service)))
			assert.Zero(t, r.Jobs[0].Losses, "%s after %s", service, omen)
		}
	}
}

func TestLatencyMayRiseInSteps(t *testing.T) {
	t.Parallel()
	for first := time.Second; first < 9*time.Second; first += time.Second {
		for _, second := range []string{"14s", "17s", "40s"} {
			events := fmt.Sprintf("{at: 10s, do: slow, latency: %s}, {at: %s, do: slow, latency: %s}", first, second, 8200*time.Millisecond-first)
			assert.Zero(t, runText(t, threeReplicas("leasehold:leases", "", events)).Jobs[0].Losses, events)
		}
	}
}

func TestQueueKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for _, events := range []string{"{at: 5s, do: queue, latency: 8784h}", "{at: 5s, do: queue, latency: 1h, for: 3s}"} {
		r := runText(t, "duration: 30m\npods: [{replicas: 3, release: 'leasehold:leases'}]\nevents: ["+events+"]")
		assert.Less(t, time.Duration(r.Jobs[0].Led), 20*time.Second, "a request passed the backlog of %s", events)
	}
}
