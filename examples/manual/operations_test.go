package manual_test

import (
	"flag"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
)

func Example_flagsAndHandlers() {
	lock := election.AlwaysLead()
	var config election.Config
	config.BindFlags(flag.CommandLine)
	flag.Parse()
	elector, err := election.New(lock, config)
	check(err)

	http.Handle("/healthz", elector.HealthHandler())
	http.Handle("/leader", elector.LeaderHandler())
	http.Handle("/status", elector.StatusHandler())
	prometheus.MustRegister(metrics.NewCollector(elector, "billing"))
}
