package metrics_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
	"github.com/leasehold/leasehold/election/shards"
)

func TestGroupHasAsManySeriesForAnyCount(t *testing.T) {
	series := func(count int) (n int) {
		synctest.Test(t, func(t *testing.T) {
			g, err := shards.New(memory.New("billing"), count, election.Config{Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			registry := prometheus.NewPedanticRegistry()
			require.NoError(t, registry.Register(metrics.NewGroupCollector(g, "")))
			go func() { assert.NoError(t, g.RunGates(t.Context())) }()
			time.Sleep(time.Second)
			families, err := registry.Gather()
			require.NoError(t, err)
			values := map[string]float64{}
			for _, family := range families {
				n += len(family.Metric)
				values[family.GetName()] = family.Metric[0].GetGauge().GetValue() + family.Metric[0].GetCounter().GetValue()
			}
			assert.Subset(t, values, map[string]float64{
				"leasehold_shards": float64(count), "leasehold_shards_owned": float64(count), "leasehold_terms_total": float64(count),
				"leasehold_shards_unowned": 0, "leasehold_shard_replicas": 1, "leasehold_shard_rebalances_total": 1,
			})
		})
		return n
	}
	assert.Equal(t, series(1), series(1000))
}
