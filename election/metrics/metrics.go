// Package metrics exports an election to Prometheus. It reads the elector at each
// scrape, so it costs nothing in between and never reports a term that is over.
package metrics

import (
	"regexp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/election"
)

// controller-runtime and component-base have the same gauge, for client-go's elector.
// A scrape fails unless all of its series have one help text, so these must match
// theirs to the letter.
const (
	controllerRuntimeHelp = "Gauge of if the reporting system is master of the relevant lease, 0 indicates backup, 1 indicates master. " +
		"'name' is the string used to identify the lease. Please make sure to group by name."
	componentBaseHelp = "[ALPHA] " + controllerRuntimeHelp
)

// NewCollector returns a collector for one elector. One registry takes those of any
// number of electors with different names. It may be controller-runtime's, but not a
// pedantic one, which forbids collectors to share a metric in this way.
//
// name is the value of the name label, like the Name of client-go's configuration.
// If it is empty, the lock's own name is used: "billing" for lease/shop/billing,
// and the whole name, with any slashes, on etcd and PostgreSQL.
func NewCollector(elector *election.Elector, name string) prometheus.Collector {
	return newCollector(elector, name, controllerRuntimeHelp)
}

// NewComponentBaseCollector is NewCollector for the registry of k8s.io/component-base,
// where client-go's elector reports under another help text.
func NewComponentBaseCollector(elector *election.Elector, name string) prometheus.Collector {
	return newCollector(elector, name, componentBaseHelp)
}

func newCollector(elector *election.Elector, name, gaugeHelp string) *collector {
	describe := describer(name, elector.Status().Lock)
	return &collector{
		elector: elector,
		totals:  newTotals(describe),
		leading: describe("leader_election_master_status", gaugeHelp),
		lease:   describe("leasehold_lease_duration_seconds", "The lease duration in force, which is how long a failover would take now."),
	}
}

type describeFunc func(metric, help string, labels ...string) *prometheus.Desc

func describer(name, lock string) describeFunc {
	if name == "" {
		name = ownName(lock)
	}
	return func(metric, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metric, help, labels, prometheus.Labels{"name": name})
	}
}

// totals are the metrics of election.Stats.
type totals struct{ window, terms, losses, requests, renewals *prometheus.Desc }

func newTotals(describe describeFunc) totals {
	return totals{
		window:   describe("leasehold_window_left_seconds", "How long the term lasts without another confirmed renewal; 0 without a term."),
		terms:    describe("leasehold_terms_total", "Terms begun."),
		losses:   describe("leasehold_losses_total", "Terms lost.", "reason"),
		requests: describe("leasehold_requests_total", "Requests to the store that have ended.", "op", "outcome"),
		renewals: describe("leasehold_renewal_duration_seconds", "Latency of successful renewals."),
	}
}

var lastIsKey = regexp.MustCompile(`(?:^|\+)(?:etcd|postgres)/([^+]+)$`)

// ownName drops the kind, namespace and server of a lock's last member. A name in etcd
// or PostgreSQL has no namespace: its slashes are part of it.
func ownName(lock string) string {
	// Only namesakes show their servers, whose addresses may differ between replicas.
	if last, at := strings.LastIndexByte(lock, '+')+1, strings.LastIndexByte(lock, '@'); at > last && strings.Contains(lock[:last], lock[last:at+1]) {
		lock = lock[:at]
	}
	if key := lastIsKey.FindStringSubmatch(lock); key != nil {
		return key[1]
	}
	return lock[strings.LastIndexByte(lock, '/')+1:]
}

type collector struct {
	elector *election.Elector
	totals
	leading, lease *prometheus.Desc
}

// Describe leaves out the gauge: a registry would refuse either this collector or
// the other library's, which may come later.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.window, c.lease, c.terms, c.losses, c.requests, c.renewals} {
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
	out <- prometheus.MustNewConstMetric(c.lease, prometheus.GaugeValue, c.elector.Status().LeaseDuration.Seconds())
	c.collect(out, stats)
}

func (c *totals) collect(out chan<- prometheus.Metric, stats election.Stats) {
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
