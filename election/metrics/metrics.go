// Package metrics exports an election to Prometheus. It reads the elector at each
// scrape, so it costs nothing in between and never reports a term that is over.
package metrics

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/election"
)

// Register adds an elector's metrics to a registry, which may be that of
// controller-runtime or component-base. One registry takes any number of
// electors with different names.
//
// name is the value of the name label, like the Name of client-go's configuration.
// If it is empty, the lock's own name is used: "billing" for lease/shop/billing,
// and the whole key on etcd.
func Register(registry prometheus.Registerer, elector *election.Elector, name string) error {
	help, err := shareGauge(registry)
	if err != nil {
		return err
	}
	c := newCollector(elector, name, help)
	err = registry.Register(c)
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return fmt.Errorf("metrics: can't register %s under the name %q; give each elector a name of its own: %w", elector.Status().Lock, c.name, err)
	}
	return err
}

// NewCollector returns the metrics of Register as a collector. It can't see the
// registry, so it gives the gauge controller-runtime's help text and leaves it
// undescribed. A pedantic registry needs Register, as does component-base's while
// client-go's elector runs too. Either way, this collector unregisters the metrics.
func NewCollector(elector *election.Elector, name string) prometheus.Collector {
	return newCollector(elector, name, controllerRuntimeHelp)
}

func newCollector(elector *election.Elector, name, gaugeHelp string) *collector {
	if name == "" {
		name = ownName(elector.Status().Lock)
	}
	describe := func(metric, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metric, help, labels, prometheus.Labels{"name": name})
	}
	return &collector{
		elector:  elector,
		name:     name,
		leading:  prometheus.NewDesc(gaugeName, gaugeHelp, gaugeLabels, nil),
		window:   describe("leasehold_window_left_seconds", "How long the term lasts without another confirmed renewal; 0 without a term."),
		terms:    describe("leasehold_terms_total", "Terms begun."),
		losses:   describe("leasehold_losses_total", "Terms lost.", "reason"),
		requests: describe("leasehold_requests_total", "Requests to the store that have ended.", "op", "outcome"),
		renewals: describe("leasehold_renewal_duration_seconds", "Latency of successful renewals."),
	}
}

var lastIsEtcd = regexp.MustCompile(`(?:^|\+)etcd/([^+]+)$`)

// ownName drops the kind, namespace and server of a lock's last member. An etcd key
// has no namespace: its slashes are part of it.
func ownName(lock string) string {
	// Only namesakes show their servers, whose addresses may differ between replicas.
	if last, at := strings.LastIndexByte(lock, '+')+1, strings.LastIndexByte(lock, '@'); at > last && strings.Contains(lock[:last], lock[last:at+1]) {
		lock = lock[:at]
	}
	if key := lastIsEtcd.FindStringSubmatch(lock); key != nil {
		return key[1]
	}
	return lock[strings.LastIndexByte(lock, '/')+1:]
}

type collector struct {
	elector                                            *election.Elector
	name                                               string
	leading, window, terms, losses, requests, renewals *prometheus.Desc
}

// Describe leaves out the gauge: a registry lets only one collector describe it.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.window, c.terms, c.losses, c.requests, c.renewals} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.elector.Stats()
	leading := 0.0
	if stats.WindowLeft > 0 {
		leading = 1
	}
	out <- prometheus.MustNewConstMetric(c.leading, prometheus.GaugeValue, leading, c.name)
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
