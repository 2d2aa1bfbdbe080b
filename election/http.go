package election

import (
	"fmt"
	"net/http"

	"github.com/leasehold/leasehold/internal/carry"
)

// Check fails if only a restart of the process can help: the work has overrun its
// term, or the elector itself has stopped running for a lease duration. A standby
// is healthy, even while the store is down. The request is ignored and may be nil.
func (e *Elector) Check(*http.Request) error {
	if p := e.board.Latest(); p.State == Overrun {
		return p.LastError
	}
	if late := e.alarm.Late(); late > e.cfg.LeaseDuration {
		return fmt.Errorf("election: the elector for %s is stuck: it was due to act %s ago", e.lockName, carry.Rounded(late))
	}
	return nil
}

// Name completes the HealthChecker interface of k8s.io/apiserver.
func (e *Elector) Name() string { return "leaderElection" }

// HealthHandler serves a liveness probe: 200 if Check passes, and otherwise 500.
func (e *Elector) HealthHandler() http.Handler { return carry.HealthHandler(e.Check) }

// LeaderHandler answers 200 while this candidate has a valid term, and otherwise 503
// with the reason. Either way the header Leader-Address has the leader's, if it is known.
func (e *Elector) LeaderHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s := e.Status()
		if s.Address != "" {
			w.Header().Set("Leader-Address", s.Address)
		}
		if s.IsLeader() {
			carry.Reply(w, http.StatusOK, "text/plain", fmt.Sprintf("leading with token %d", s.Token))
		} else {
			carry.Reply(w, http.StatusServiceUnavailable, "text/plain", "not leading: "+s.Reason)
		}
	})
}

// StatusHandler serves Status as JSON.
func (e *Elector) StatusHandler() http.Handler { return carry.StatusHandler(e.Status) }
