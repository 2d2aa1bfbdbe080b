package group

import (
	"errors"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/timing"
)

// writer paces this replica's changes of the table.
type writer struct {
	// wantedAt is since when there has been a change to make, or never, and changedAt when the
	// record last had one.
	wantedAt, changedAt time.Duration
	// The last write was sent at sentAt, when the view had gone through changes.
	sentAt    time.Duration
	changes   uint64
	conflicts int
	// luck is drawn with each write, and decides the wait after conflicts.
	luck uint64
	// full is a table that has no room for this replica.
	full *Table
	// evictions are those of the last write.
	evictions []Notice
}

// urgency says how a replica that has a change to make takes its turn.
type urgency uint8

const (
	noChange urgency = iota
	// anybody could make the change, so seats take their turns in order.
	anybody
	// giving is for the many that have shards for one newcomer.
	giving
	// pressing changes are this replica's alone.
	pressing
)

func (m *Machine) urgency() urgency {
	v := &m.view
	switch {
	case !m.informed() || errors.Is(v.err, ErrNewerTable):
		return noChange
	case errors.Is(v.err, ErrNoTable):
		if m.mayFound() {
			return pressing
		}
		return noChange
	case v.table == nil:
		if m.t.Due(m.writer.sentAt + m.t.RetryPeriod) {
			return anybody
		}
		return noChange
	}
	for _, e := range m.elections {
		if e != m.seat && m.mayEvict(e) {
			return pressing
		}
	}
	listing := m.listing()
	switch {
	case m.joins():
		return pressing
	case listing == nil:
		return noChange
	case m.leaving && (m.work.working == 0 || !listing.Leaving && m.work.reviewAt == never):
		return pressing
	case m.work.spare:
		return giving
	case m.work.stuck || v.table.Settling != 0 && m.t.Due(v.settledAt()):
		return anybody
	}
	return noChange
}

// joins is false for a replica that would only sit on shards which others may work on.
func (m *Machine) joins() bool {
	return !m.leaving && m.seat.holds(m.t.Now) && m.fits() && m.listing() == nil && m.writer.full != m.view.table &&
		(m.listed(m.seat) == nil || m.mayEvict(m.seat)) &&
		(m.view.table.Settling != 0 || m.t.Due(m.view.trustedAt))
}

// slot is about the time in which one replica's write comes to be seen by the others.
func (m *Machine) slot() time.Duration {
	return min(max(2*m.record.latency, m.t.RetryPeriod/1000), m.t.RetryPeriod/2)
}

// turnAt is when to write. If all wrote at once, a join would cost the square of the group's size.
func (m *Machine) turnAt(u urgency) time.Duration {
	w := &m.writer
	slots := func(n uint64) time.Duration { return min(time.Duration(n)*m.slot(), m.t.RetryPeriod) }
	const bold, widest = 1, 4
	switch {
	case u == pressing:
		// It waits for no quiet moment, which a line of others would never leave it.
		return w.sentAt + slots(w.luck%(1<<min(max(w.conflicts-bold, 0), widest)))
	case m.view.table == nil:
		return w.wantedAt + slots(w.luck%(1<<widest))
	}
	return max(w.wantedAt, w.changedAt) + slots(m.ahead(u))
}

// ahead counts the seats that may have the same urge, and come first.
func (m *Machine) ahead(u urgency) (ahead uint64) {
	table := m.view.table
	// Turns go round the table, from the seat whose number is the record's Seq.
	first, _ := table.find(int(min(m.view.seen.Seq, MaxSeats+1)))
	for i := first; ; i++ {
		if s := &table.Seats[i%len(table.Seats)]; s.Number == m.seat.store {
			return ahead
		} else if u == anybody || len(s.Shards) > s.Share {
			ahead++
		}
	}
}

func (m *Machine) write() {
	w, u := &m.writer, m.urgency()
	if u == noChange {
		w.wantedAt = never
		return
	}
	w.wantedAt = min(w.wantedAt, m.t.Now)
	at := max(m.turnAt(u), m.record.pauseUntil)
	retryGap := max(m.t.RetryPeriod/3, min(2*m.record.latency, m.t.Window/2))
	if w.changes == m.view.changes {
		at = max(at, w.sentAt+retryGap)
	}
	if !m.t.Due(at) {
		return
	}
	token := m.view.nextToken(m.wall)
	d := m.change(token)
	data := d.encode()
	if len(data) > driver.MaxData {
		w.full = m.view.table
		m.t.WakeAt(m.t.Now + retryGap)
		return
	}
	w.sentAt, w.changes, w.luck = m.t.Now, m.view.changes, m.t.Random.Uint64()
	m.t.WakeAt(w.sentAt + retryGap)
	// The duration keeps plain candidates out. The maximum is their wait if the record is deleted.
	claim := driver.Claim{
		Holder: fmt.Sprintf("%s_%016x", TableHolder, m.t.Random.Uint64()), Token: token, Acquired: m.wall,
		Duration: timing.Longest, Period: timing.Longest, MaxDuration: min(max(d.longestLease(), m.longestLease()), timing.LongestStretch),
	}
	nextTurn := max(m.view.seen.Seq, 1)
	if u == giving {
		nextTurn = uint64(m.seat.store) + 1
	}
	m.send(machine.Request{Op: machine.Acquire, Basis: m.view.seen, Write: driver.Write{Claim: claim, Seq: nextTurn, Time: m.wall, Data: data}})
}

// change makes all the changes that the replica has at once.
func (m *Machine) change(token uint64) *draft {
	v, w := &m.view, &m.writer
	w.evictions = w.evictions[:0]
	if errors.Is(v.err, ErrNoTable) {
		return newDraft(len(m.shards), token)
	} else if v.table == nil {
		return v.replacement(len(m.shards), token)
	}
	d := v.table.draft()
	if m.t.Now >= v.settledAt() {
		d.Settling = 0
	}
	for _, e := range m.elections {
		if s := v.table.Seat(e.store); m.mayEvict(e) && s.ClaimID != m.work.claimID {
			w.evictions = append(w.evictions, Notice{Kind: Evicted, Store: s.Number, Identity: s.Identity, ClaimID: s.ClaimID, Owned: len(s.Shards)})
		}
		if e != m.seat && m.mayEvict(e) {
			d.unseat(e.store)
		}
	}
	switch listing := m.listing(); {
	case m.joins():
		if d.Count() != len(m.shards) {
			d.owners = make([]uint16, len(m.shards))
		}
		d.seat(Seat{Number: m.seat.store, Identity: m.identity, Address: m.address, ClaimID: m.seat.claimID, Lease: m.longestLease()})
	case listing == nil:
	case m.leaving && m.work.working == 0:
		d.unseat(listing.Number)
	default:
		d.Seat(listing.Number).Leaving = m.leaving
		for _, number := range m.surplus(listing) {
			if m.offer(&m.shards[number]) {
				d.owners[number] = 0
			}
		}
	}
	d.deal()
	return d
}

func (m *Machine) tellEvictions() {
	w, table := &m.writer, m.view.table
	for _, n := range w.evictions {
		if table != nil && (table.Seat(n.Store) == nil || table.Seat(n.Store).ClaimID != n.ClaimID) {
			m.notify(n)
		}
	}
	w.evictions = w.evictions[:0]
}
