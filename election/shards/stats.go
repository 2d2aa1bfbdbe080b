package shards

import (
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
)

// Stats are a Group's totals since New, for monitoring. Package metrics exports them to Prometheus.
type Stats struct {
	// Stats counts the terms of all shards together, and the requests for the table and the seats.
	election.Stats
	// Rebalances counts the times that the replica's shards changed and came to its share again.
	Rebalances uint64
	// Failures counts the times that a shard's work returned unasked, or with an error of its own.
	Failures uint64
}

// Stats returns the totals.
func (g *Group) Stats() Stats {
	t := g.counters.Totals()
	return Stats{Rebalances: g.rebalances.Load(), Failures: g.failures.Load(), Stats: election.Stats{
		Terms: t.Terms, Losses: t.Losses(), Requests: carry.Requests[election.RequestKind](&t),
		Renewals: election.Histogram(t.Renewals()), WindowLeft: g.windowLeft(),
	}}
}
