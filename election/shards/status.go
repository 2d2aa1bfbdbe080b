package shards

import (
	"context"
	"encoding/json"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/printable"
)

// Status is a snapshot of a group as one replica sees it.
type Status struct {
	Lock     string `json:"lock"`
	Identity string `json:"identity"`
	// State is Leading while the replica has a valid term for any shard, or Draining after shutdown.
	State election.State `json:"state"`
	// Count is the number of shards that this replica was given.
	Count int `json:"count"`
	// Owned is the number of shards for which it has a valid term.
	Owned int `json:"owned"`
	// Seat is its number among Replicas, or zero.
	Seat int `json:"seat,omitempty"`
	// Reason says why it owns no shard.
	Reason string `json:"reason,omitempty"`
	// LastError is the latest failure of the table or the seat that hasn't recovered since, or
	// the ErrOverrun.
	LastError error `json:"-"`
	// Replicas is the spread, as the table last had it during Run.
	Replicas []Replica `json:"replicas,omitempty"`
	// AsOf is when that was last known to be current. Its advance is no change to Observe.
	AsOf time.Time `json:"asOf,omitzero"`
	// CutOff is set while the table can't be read. Replicas then has no addresses.
	CutOff bool `json:"cutOff,omitempty"`
	// Unowned is the number of shards that the table gives to nobody.
	Unowned int `json:"unowned"`
}

// Replica is one that has a seat.
type Replica struct {
	Identity string `json:"identity"`
	// Address is its Config.Address, if it has a valid one.
	Address string `json:"address,omitempty"`
	Seat    int    `json:"seat"`
	// Shards is how many it has, and Share how many it has once the group is balanced.
	Shards int `json:"shards"`
	Share  int `json:"share"`
	// Leaving is set once it is shutting down.
	Leaving bool `json:"leaving,omitempty"`
}

// MarshalJSON gives lastError as text.
func (s Status) MarshalJSON() ([]byte, error) {
	type fields Status
	out := struct {
		fields
		LastError string `json:"lastError,omitempty"`
	}{fields: fields(s)}
	if s.LastError != nil {
		out.LastError = printable.Short(s.LastError.Error())
	}
	return json.Marshal(out)
}

// Status returns a snapshot. It reads the clock, so it never counts terms that are over.
func (g *Group) Status() Status { return g.describe(g.board.Latest()) }

// Observe delivers the current status and then each change, until ctx ends and the channel is
// closed. A slow reader misses steps but always gets the latest, and never holds up the group.
func (g *Group) Observe(ctx context.Context) <-chan Status { return g.board.Observe(ctx) }

// posting is all that a Status is made from. Most steps leave it as it was.
type posting struct {
	state       election.State
	table       *group.Table
	seat, terms int
	wait        group.Wait
	cutOff      bool
	err         error
}

func (r *run) publish() {
	currency := r.machine.Currency()
	r.asOf.Store(int64(currency.AsOf))
	r.currentUntil.Store(int64(currency.Until))
	now := posting{table: r.machine.Table(), seat: r.machine.Seat(), terms: r.terms, wait: r.machine.Wait(), cutOff: currency.CutOff}
	switch {
	case r.terms > 0 && r.shuttingDown:
		now.state = election.Draining
	case r.terms > 0:
		now.state = election.Leading
	case r.shuttingDown || len(r.jobs) > 0:
		now.state = election.Stopping
	default:
		now.state = election.Standby
	}
	// Errors can't be relied on to compare.
	last, err := *r.board.Latest(), r.machine.Err()
	sameError := carry.ErrorText(err) == carry.ErrorText(last.err)
	if last.err = nil; now != last || !sameError {
		now.err = err
		r.board.Post(new(now))
	}
}

func (g *Group) describe(p *posting) Status {
	s := Status{Lock: g.name, Identity: g.cfg.Identity, State: p.state, Count: g.Count(), Owned: p.terms, Seat: p.seat, LastError: p.err}
	if p.table != nil {
		asOf, current := g.currency()
		s.AsOf, s.CutOff, s.Unowned = asOf, p.cutOff || !current, p.table.Unowned()
		for _, seat := range p.table.Seats {
			if s.CutOff {
				seat.Address = ""
			}
			s.Replicas = append(s.Replicas, Replica{printable.Short(seat.Identity), seat.Address, seat.Number, len(seat.Shards), seat.Share, seat.Leaving})
		}
	}
	switch {
	case s.Owned > 0 && g.windowLeft() > 0:
	case s.Owned > 0:
		s.State, s.Owned, s.Reason = election.Stopping, 0, "the terms are over"
	case s.State == election.Idle:
		s.Reason = "Run is not running"
	case s.State == election.Overrun:
		s.Reason = "work ignores the end of its term"
	case s.State == election.Stopping:
		s.Reason = "waiting for work to return, or leaving the group"
	case s.LastError != nil:
		s.Reason = "requests fail: " + carry.ErrorText(s.LastError)
	default:
		s.Reason = g.explainWait(p.wait)
	}
	return s
}

func (g *Group) windowLeft() time.Duration {
	return max(time.Duration(g.deadline.Load())-g.alarm.Mono(), 0)
}
