package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

func leaders(r *sim.Result) (pods []string) {
	for _, term := range r.Terms {
		pods = append(pods, term.Pod)
	}
	return pods
}

func TestHandovers(t *testing.T) {
	t.Parallel()
	const ours, stock = "release: 'leasehold:LOCK'", "release: 'client-go:leases'"
	for name, c := range map[string]struct {
		first, others, events string
		want                  []string
	}{
		"a transfer":                     {ours, ours, "{at: 30s, do: transfer, who: b-7}", []string{"a-0", "b-7"}},
		"a transfer without a watch":     {ours, ours, "{do: deny, verbs: [watch], who: b-7}, {at: 30s, do: transfer, who: b-7}", []string{"a-0", "b-7"}},
		"a transfer to one that is down": {ours, ours, "{at: 29s, do: crash, who: b-7, for: 3s}, {at: 30s, do: transfer, who: b-7}", []string{"a-0"}},
		"an ineligible successor":        {ours, ours, "{do: ineligible, who: b, for: 40s}, {at: 30s, do: transfer}", []string{"a-0"}},
		"standbys of the first release":  {ours, ours + ", no-requests: true", "{at: 30s, do: transfer}", []string{"a-0"}},
		"a holder of the first release":  {ours + ", no-requests: true", ours + ", priority: 1", "{at: 30s, do: transfer}", []string{"a-0"}},
		"standbys on client-go":          {ours, stock, "{at: 30s, do: transfer}", []string{"a-0"}},
		"a holder on client-go":          {stock, ours + ", priority: 1", "{at: 30s, do: transfer}", []string{"a-0"}},
	} {
		for _, lock := range everyLock {
			if (c.first == stock || c.others == stock) && lock != "leases" {
				continue
			}
			text := fmt.Sprintf("duration: 2m\npods: [{name: a, %s}, {name: b, replicas: 20, start: 5s, %s}]\nevents: [%s]", c.first, c.others, c.events)
			result := runText(t, strings.ReplaceAll(text, "LOCK", lock))
			assert.Equal(t, c.want, leaders(result), "%s on %s", name, lock)
			assert.Empty(t, result.Violations, "%s on %s", name, lock)
		}
	}
}

func TestStepDownLetsAPollingClientGoWin(t *testing.T) {
	t.Parallel()
	for seed := range 20 {
		result := runText(t, fmt.Sprintf(`{duration: 1m, seed: %d, events: [{at: 30s, do: step-down, who: leader}],
  pods: [{name: a, release: "leasehold:leases"}, {name: b, release: "client-go:leases", start: 5s}]}`, seed))
		require.Equal(t, []string{"a-0", "b-0"}, leaders(result), "seed %d", seed)
	}
}

func TestPriorityThatCrashLoopsLeadsOnce(t *testing.T) {
	t.Parallel()
	s, err := sim.Load("priority")
	require.NoError(t, err)
	result, err := s.Run(t.Context())
	require.NoError(t, err)
	pods := leaders(result)
	require.Len(t, pods, 4)
	assert.Equal(t, []string{"preferred-0", "preferred-0"}, []string{pods[1], pods[3]})
}
