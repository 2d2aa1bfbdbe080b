package metrics_test

import (
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
)

func ExampleNewCollector() {
	elector, err := election.New(memory.New("billing"), election.Config{})
	if err != nil {
		log.Fatal(err)
	}
	prometheus.MustRegister(metrics.NewCollector(elector, "billing"))
}
