package sim_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

func TestPlanCoversTheWayToShardsAndBack(t *testing.T) {
	t.Parallel()
	const old, plain, sharded = "client-go-v0.26:leases", "leasehold:leases", "leasehold+shards=8:leases"
	m, err := sim.Plan(t.Context(), []string{plain, sharded, "leasehold+shards=9:leases"}, sim.PlanOptions{})
	require.NoError(t, err)
	assert.True(t, m.Safe)
	for _, move := range m.Moves {
		assert.Equal(t, move.To == 0, strings.Contains(move.Step, "delete the group's record"))
	}

	m, err = sim.Plan(t.Context(), []string{old, sharded}, sim.PlanOptions{})
	require.NoError(t, err)
	for _, move := range m.Moves {
		require.NotNil(t, move.Unsafe)
		assert.Equal(t, "ignored-table", move.Unsafe.Cause)
	}
	assert.Equal(t, []string{old, plain, sharded}, m.Sequence)
}

func TestBadShardsAreRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		threeReplicas("leasehold+shards=0:leases", "", ""):                                "must be between 1 and 20000",
		threeReplicas("leasehold+shards=20001:leases", "", ""):                            "must be between 1 and 20000",
		threeReplicas("leasehold+shards:leases", "", ""):                                  "no count of shards",
		threeReplicas("client-go+shards=4:leases", "", ""):                                "only leasehold has shards",
		threeReplicas("leasehold+shards=4:configmapsleases", "", ""):                      "takes one store",
		threeReplicas("leasehold+shards=4:leases", "", "{do: delete, record: seat-1001}"): "unknown record",
		threeReplicas("leasehold:leases", "", "{do: delete, record: table}"):              "need a group of shards",
	} {
		_, err := sim.Read("bad", strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheTimelineOfALargeGroupStaysShort(t *testing.T) {
	t.Parallel()
	r := runText(t, `
duration: 1m
pods: [{replicas: 30, release: "leasehold+shards=3000:leases"}]
events: [{at: 10s, do: rollout, to: "leasehold+shards=3000:leases"}, {at: 30s, do: crash, who: leader, for: 1h}]`)
	var text, page strings.Builder
	require.NoError(t, r.WriteText(&text, 80))
	require.NoError(t, r.WriteHTML(&page))
	assert.Less(t, strings.Count(text.String(), "\n"), 30)
	assert.Contains(t, text.String(), "\nidle ")
	assert.Contains(t, text.String(), "\napp-55 ")
	assert.Contains(t, page.String(), "has about 100 shards")
}
