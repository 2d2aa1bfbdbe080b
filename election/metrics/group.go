package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/election/shards"
)

// NewGroupCollector returns a collector for one replica of a group of shards, with as many
// series for a thousand shards as for one. name is as for NewCollector, and must differ from
// that of any elector in the same registry.
func NewGroupCollector(g *shards.Group, name string) prometheus.Collector {
	describe := describer(name, g.Status().Lock)
	return &groupCollector{
		group:      g,
		totals:     newTotals(describe),
		count:      describe("leasehold_shards", "The number of shards that this replica was given."),
		owned:      describe("leasehold_shards_owned", "Shards for which this replica has a valid term."),
		unowned:    describe("leasehold_shards_unowned", "Shards that the group's table gives to nobody."),
		replicas:   describe("leasehold_shard_replicas", "Replicas that have a seat in the group."),
		rebalances: describe("leasehold_shard_rebalances_total", "Times that this replica's shards changed and came to its share again."),
		failures:   describe("leasehold_shard_failures_total", "Times that a shard's work returned unasked, or with an error of its own."),
	}
}

type groupCollector struct {
	group *shards.Group
	totals
	count, owned, unowned, replicas, rebalances, failures *prometheus.Desc
}

func (c *groupCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c *groupCollector) Collect(out chan<- prometheus.Metric) {
	status, stats := c.group.Status(), c.group.Stats()
	out <- prometheus.MustNewConstMetric(c.count, prometheus.GaugeValue, float64(status.Count))
	out <- prometheus.MustNewConstMetric(c.owned, prometheus.GaugeValue, float64(status.Owned))
	out <- prometheus.MustNewConstMetric(c.unowned, prometheus.GaugeValue, float64(status.Unowned))
	out <- prometheus.MustNewConstMetric(c.replicas, prometheus.GaugeValue, float64(len(status.Replicas)))
	out <- prometheus.MustNewConstMetric(c.rebalances, prometheus.CounterValue, float64(stats.Rebalances))
	out <- prometheus.MustNewConstMetric(c.failures, prometheus.CounterValue, float64(stats.Failures))
	c.collect(out, stats.Stats)
}
