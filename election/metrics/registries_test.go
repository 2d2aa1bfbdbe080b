package metrics_test

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/election/metrics"
)

// The gauge as controller-runtime v0.23 to v0.25 and component-base v0.35 to v0.37 register it.
const (
	gauge             = "leader_election_master_status"
	controllerRuntime = "Gauge of if the reporting system is master of the relevant lease, 0 indicates backup, 1 indicates master. " +
		"'name' is the string used to identify the lease. Please make sure to group by name."
	componentBase = "[ALPHA] " + controllerRuntime
)

func gaugeWith(help string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: gauge, Help: help}, []string{"name"})
}

// scrape returns the gauge by name.
func scrape(t *testing.T, registry prometheus.Gatherer) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == gauge {
				values[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
	}
	return values
}

type renamed struct {
	driver.Store
	name string
}

func (r renamed) Name() string { return r.name }

type members []driver.Store

func (m members) Stores() []driver.Store { return m }

func electorOn(t *testing.T, names ...string) *election.Elector {
	var lock members
	for _, name := range names {
		lock = append(lock, renamed{memory.New("x").Stores()[0], name})
	}
	elector, err := election.New(lock, election.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return elector
}

func TestCollectorRegistersBesideAnotherLibrarysGauge(t *testing.T) {
	for _, help := range []string{controllerRuntime, componentBase} {
		registry := prometheus.NewRegistry()
		registry.MustRegister(gaugeWith(help))
		collector := metrics.NewCollector(electorOn(t, "lease/shop/billing"), "")
		require.NoError(t, registry.Register(collector))
		assert.Equal(t, map[string]float64{"billing": 0}, scrape(t, registry))
		assert.True(t, registry.Unregister(collector))
		assert.Empty(t, scrape(t, registry))
	}
}

func TestDefaultNamesTellKeysWithSlashesApart(t *testing.T) {
	registry := prometheus.NewRegistry()
	for _, lock := range [][]string{
		{"etcd//a/leader"}, {"etcd//b/leader"}, {"etcd/mail"}, {"lease/etcd/backup"},
		{"lease/shop/old", "etcd//c/leader"}, {"etcd//d/leader", "lease/shop/billing"},
		{"lease/shop/both@east:6443", "lease/shop/both@west:6443"}, {"etcd/me@home"},
		{"postgres/eu/report"}, {"postgres/us/report"}, {"lease/postgres/vacuum"}, {"file//run/lock/cron"},
	} {
		require.NoError(t, registry.Register(metrics.NewCollector(electorOn(t, lock...), "")), lock)
	}
	assert.Equal(t, map[string]float64{
		"/a/leader": 0, "/b/leader": 0, "mail": 0, "backup": 0, "/c/leader": 0, "billing": 0, "both": 0, "me@home": 0,
		"eu/report": 0, "us/report": 0, "vacuum": 0, "cron": 0,
	}, scrape(t, registry))
}

func TestGaugeIsScrapedBesideAnotherElectorsSeries(t *testing.T) {
	for help, newCollector := range map[string]func(*election.Elector, string) prometheus.Collector{
		controllerRuntime: metrics.NewCollector, componentBase: metrics.NewComponentBaseCollector,
	} {
		synctest.Test(t, func(t *testing.T) {
			registry, leader := prometheus.NewRegistry(), electorOn(t, "lease/shop/billing")
			require.NoError(t, registry.Register(newCollector(leader, "")))
			defer campaign(t, leader)()
			synctest.Wait()

			// component-base v0.37 registers its gauge only when client-go's elector is made.
			theirs := gaugeWith(help)
			require.NoError(t, registry.Register(theirs))
			require.NoError(t, registry.Register(newCollector(electorOn(t, "lease/shop/mail"), "")))
			assert.Equal(t, map[string]float64{"billing": 1, "mail": 0}, scrape(t, registry))
			theirs.WithLabelValues("scheduler").Set(1)
			assert.Equal(t, map[string]float64{"billing": 1, "mail": 0, "scheduler": 1}, scrape(t, registry))
		})
	}
}

func TestANameInUseIsRefusedBeforeItBreaksScrapes(t *testing.T) {
	registry := prometheus.NewRegistry()
	require.NoError(t, registry.Register(metrics.NewCollector(electorOn(t, "lease/a/billing"), "")))
	assert.ErrorAs(t, registry.Register(metrics.NewCollector(electorOn(t, "lease/b/billing"), "")), new(prometheus.AlreadyRegisteredError))
	assert.Equal(t, map[string]float64{"billing": 0}, scrape(t, registry))
}
