package shards

import (
	"errors"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/printable"
)

// Owner is the replica that has a shard.
type Owner struct {
	Identity string `json:"identity"`
	// Address is its Config.Address, if it has a valid one.
	Address string `json:"address,omitempty"`
	// Self is set if it is the replica that was asked.
	Self bool `json:"self,omitempty"`
	// AsOf is when the table was last known to be current, by this replica's clock.
	AsOf time.Time `json:"asOf"`
}

// ErrCutOff says that a replica can't read the table of shards, and so doesn't know who owns what.
var ErrCutOff = errors.New("this replica is cut off from the table of shards")

// Owner says where to route a shard's requests, or why that isn't known: the error wraps
// ErrCutOff if the store is the reason. It is a hint, as only a Term says that work may be
// done. A replica that has crashed is named until its seat has been taken.
func (g *Group) Owner(shard int) (Owner, error) {
	if shard < 0 || shard >= g.Count() {
		return Owner{}, fmt.Errorf("shards: there is no shard %d; they are numbered from 0 to %d", shard, g.Count()-1)
	}
	asOf, current := g.currency()
	p := g.board.Latest()
	switch reason := p.wait.Reason; {
	case g.Term(shard) != nil:
		return Owner{g.cfg.Identity, g.cfg.Address, true, asOf}, nil
	case p.state == election.Idle || p.state == election.Overrun:
		return Owner{}, errors.New("shards: Run is not running, so the owners are unknown")
	case (p.cutOff || !current) && p.err != nil:
		return Owner{}, fmt.Errorf("shards: %w: %s", ErrCutOff, carry.ErrorText(p.err))
	case p.cutOff || !current:
		return Owner{}, fmt.Errorf("shards: %w: %s", ErrCutOff, g.explainWait(group.Wait{Reason: group.Unread}))
	case reason != group.NotWaiting && reason != group.NoSeat && reason != group.Full || p.table.Count() != g.Count():
		return Owner{}, fmt.Errorf("shards: shard %d has no owner: %s", shard, g.explainWait(p.wait))
	}
	seat := p.table.Owner(shard)
	if seat == nil {
		return Owner{}, fmt.Errorf("shards: shard %d has no owner, as the table gives it to nobody", shard)
	}
	return Owner{printable.Short(seat.Identity), seat.Address, seat.Number == p.seat, asOf}, nil
}

// currency reads the clock, as the process may have been paused since the last posting.
func (g *Group) currency() (asOf time.Time, current bool) {
	now := g.alarm.Now()
	current = now.Mono < time.Duration(g.currentUntil.Load())
	return now.Wall.Add(time.Duration(g.asOf.Load()) - now.Mono).Round(time.Millisecond), current
}
