package shards

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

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

// OwnerHandler serves the Owner of ?shard=N or of ?key=K as JSON, with the shard's number. If
// that isn't known, it answers 503 with the reason.
func (g *Group) OwnerHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		shard, err := strconv.Atoi(query.Get("shard"))
		if query.Has("key") {
			shard, err = g.Of(query.Get("key")), nil
		}
		if err != nil || shard < 0 || shard >= g.Count() || query.Has("key") == query.Has("shard") {
			carry.Reply(w, http.StatusBadRequest, "text/plain", fmt.Sprintf("ask for either ?key=K or ?shard=N, from 0 to %d", g.Count()-1))
			return
		}
		owner, err := g.Owner(shard)
		var body []byte
		if err == nil {
			body, err = json.Marshal(struct {
				Shard int `json:"shard"`
				Owner
			}{shard, owner})
		}
		if err != nil {
			carry.Reply(w, http.StatusServiceUnavailable, "text/plain", err.Error())
		} else {
			carry.Reply(w, http.StatusOK, "application/json", string(body))
		}
	})
}
