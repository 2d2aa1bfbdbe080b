package metrics

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

// controller-runtime and component-base register this gauge for client-go's
// elector, even if that never runs. A scrape fails unless all of its series have
// the same help text, so these must match theirs to the letter.
const (
	gaugeName             = "leader_election_master_status"
	controllerRuntimeHelp = "Gauge of if the reporting system is master of the relevant lease, 0 indicates backup, 1 indicates master. " +
		"'name' is the string used to identify the lease. Please make sure to group by name."
	componentBaseHelp = "[ALPHA] " + controllerRuntimeHelp
)

var gaugeLabels = []string{"name"}

// shareGauge returns the help text under which the registry knows the gauge,
// and declares the gauge if nobody has.
func shareGauge(registry prometheus.Registerer) (help string, err error) {
	for _, help := range []string{controllerRuntimeHelp, componentBaseHelp} {
		err = registry.Register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: gaugeName, Help: help}, gaugeLabels))
		if _, known := errors.AsType[prometheus.AlreadyRegisteredError](err); known || err == nil {
			return help, nil
		}
	}
	return "", fmt.Errorf("metrics: the registry has a %s that is neither controller-runtime's nor component-base's; use another registry: %w", gaugeName, err)
}
