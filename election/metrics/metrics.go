// Package metrics exports an election to Prometheus. It reads the elector at each
// scrape, so it costs nothing in between and never reports a term that is over.
package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/election"
)

// NewCollector returns a collector for one elector. One registry takes those of any
// number of electors with different names.
//
// name is the value of the name label, like the Name of client-go's configuration.
// If it is empty, the lock's own name is used: "billing" for lease/shop/billing.
func NewCollector(elector *election.Elector, name string) prometheus.Collector {
	if name == "" {
		lock := elector.Status().Lock
		name = lock[strings.LastIndexByte(lock, '/')+1:]
	}
	describe := func(metric, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metric, help, labels, prometheus.Labels{"name": name})
	}
	return &collector{
		elector:  elector,
		leading:  describe("leader_election_master_status", "1 while this candidate has a valid term, and otherwise 0."),
		window:   describe("leasehold_window_left_seconds", "How long the term lasts without another confirmed renewal; 0 without a term."),
		terms:    describe("leasehold_terms_total", "Terms begun."),
		losses:   describe("leasehold_losses_total", "Terms lost.", "reason"),
		requests: describe("leasehold_requests_total", "Requests to the store that have ended.", "op", "outcome"),
		renewals: describe("leasehold_renewal_duration_seconds", "Latency of successful renewals."),
	}
}

type collector struct {
	elector                                            *election.Elector
	leading, window, terms, losses, requests, renewals *prometheus.Desc
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.leading, c.window, c.terms, c.losses, c.requests, c.renewals} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.elector.Stats()
	leading := 0.0
	if stats.WindowLeft > 0 {
		leading = 1
	}
	out <- prometheus.MustNewConstMetric(c.leading, prometheus.GaugeValue, leading)
	out <- prometheus.MustNewConstMetric(c.window, prometheus.GaugeValue, stats.WindowLeft.Seconds())
	out <- prometheus.MustNewConstMetric(c.terms, prometheus.CounterValue, float64(stats.Terms))
	for reason, n := range stats.Losses {
		out <- prometheus.MustNewConstMetric(c.losses, prometheus.CounterValue, float64(n), reason)
	}
	for kind, n := range stats.Requests {
		out <- prometheus.MustNewConstMetric(c.requests, prometheus.CounterValue, float64(n), kind.Op, kind.Outcome)
	}
	buckets := make(map[float64]uint64, len(stats.Renewals.AtMost))
	for bound, n := range stats.Renewals.AtMost {
		buckets[bound.Seconds()] = n
	}
	out <- prometheus.MustNewConstHistogram(c.renewals, stats.Renewals.Count, stats.Renewals.Sum.Seconds(), buckets)
}
