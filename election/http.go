package election

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Check fails if only a restart of the process can help: the work has overrun its
// term, or the elector itself has stopped running for a lease duration. A standby
// is healthy, even while the store is down. The request is ignored and may be nil.
func (e *Elector) Check(*http.Request) error {
	if p := e.board.latest.Load(); p.State == Overrun {
		return p.LastError
	}
	if due, now := time.Duration(e.stepDue.Load()), e.clock.Elapsed(); due < now-e.cfg.LeaseDuration {
		return fmt.Errorf("election: the elector for %s is stuck: it was due to act %s ago", e.lockName, rounded(now-due))
	}
	return nil
}

// Name completes the HealthChecker interface of k8s.io/apiserver.
func (e *Elector) Name() string { return "leaderElection" }

// HealthHandler serves a liveness probe: 200 if Check passes, and otherwise 500.
func (e *Elector) HealthHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := e.Check(r); err != nil {
			reply(w, http.StatusInternalServerError, "text/plain", err.Error())
		} else {
			reply(w, http.StatusOK, "text/plain", "ok")
		}
	})
}

// LeaderHandler answers 200 while this candidate has a valid term, and otherwise 503
// with the reason.
func (e *Elector) LeaderHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s := e.Status(); s.IsLeader() {
			reply(w, http.StatusOK, "text/plain", fmt.Sprintf("leading with token %d", s.Token))
		} else {
			reply(w, http.StatusServiceUnavailable, "text/plain", "not leading: "+s.Reason)
		}
	})
}

// StatusHandler serves Status as JSON.
func (e *Elector) StatusHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body, err := json.Marshal(e.Status())
		if err != nil {
			reply(w, http.StatusInternalServerError, "text/plain", err.Error())
		} else {
			reply(w, http.StatusOK, "application/json", string(body))
		}
	})
}

func reply(w http.ResponseWriter, code int, mediaType, body string) {
	header := w.Header()
	header.Set("Content-Type", mediaType+"; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	// A cached "yes" would outlive the term.
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body+"\n") // The client has gone.
}
