package shards

import (
	"fmt"
	"net/http"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
)

// Check fails if only a restart of the process can help: work has overrun its term, or the
// group itself has stopped running for a lease duration. A replica without shards is healthy,
// even while the store is down. The request is ignored and may be nil.
func (g *Group) Check(*http.Request) error {
	if p := g.board.Latest(); p.state == election.Overrun {
		return p.err
	}
	if late := g.alarm.Late(); late > g.timings.LeaseDuration {
		return fmt.Errorf("shards: the group %s is stuck: it was due to act %s ago", g.name, carry.Rounded(late))
	}
	return nil
}

// Name completes the HealthChecker interface of k8s.io/apiserver.
func (g *Group) Name() string { return "shards" }

// HealthHandler serves a liveness probe: 200 if Check passes, and otherwise 500.
func (g *Group) HealthHandler() http.Handler { return carry.HealthHandler(g.Check) }

// StatusHandler serves Status as JSON.
func (g *Group) StatusHandler() http.Handler { return carry.StatusHandler(g.Status) }
