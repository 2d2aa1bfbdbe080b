package group

import (
	"errors"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// ring is what a replica knows of the other seats. It stands by only for the next few, so
// the load of a group grows with its size and not with the square.
type ring struct {
	// degraded has a bit for each Op that is denied.
	degraded uint8

	// peers is indexed by seat number, and is as of table.
	peers   []peer
	table   *Table
	probes  []probe
	probeAt time.Duration
	// seekAt leaves a replica that has just restarted time to take its old seat.
	seekAt time.Duration
}

func (r *ring) polls() bool { return r.degraded&(1<<machine.Watch) != 0 }

// chooseElections works out which elections the replica should take part in now.
func (m *Machine) chooseElections() {
	switch {
	case m.leaving:
	case !m.informed():
		// The others may share the outage, and each election knows what it has waited for.
		for _, e := range m.elections {
			e.wanted = true
		}
	case errors.Is(m.view.err, ErrNoTable):
		m.founder = m.want(TableStore)
	case m.view.table != nil:
		m.probePeers()
		m.keepUnfinished()
		if m.seat == nil && m.fits() {
			m.seek()
		}
		m.standBy()
	}
	if m.seat != nil {
		m.seat.wanted = m.keepsSeat()
	}
	for _, e := range m.elections {
		e.wanted = e.wanted && !m.blocksOthers(e) || e == m.seat && m.work.working > 0
	}
	m.closeUnwanted()
}

// blocksOthers reports whether the replica has long held a record that it can't make use of,
// because the table is out of its reach.
func (m *Machine) blocksOthers(e *election) bool {
	if !e.holds(m.t.Now) {
		return false
	}
	since := max(e.beganAt, m.view.trustedAt)
	if e == m.seat {
		since = max(since, m.view.deadline)
	} else if listed := m.listed(e); listed != nil && listed.ClaimID == e.past.ousted {
		since = max(since, e.past.stoppedAt(listed))
	}
	return m.t.Due(since + m.t.Window)
}

func (m *Machine) keepsSeat() bool {
	if !m.leaving {
		return m.view.table == nil || m.fits()
	}
	if m.work.working > 0 {
		return true
	}
	m.leaveBy = min(m.leaveBy, m.t.Now+leaveTime)
	return m.listing() != nil && !m.t.Due(m.leaveBy)
}

// keepUnfinished keeps the elections that have a claim to evict, or soon will. A seat that was
// found taken stays in view until the table lists it, or a crash in between would waste it for good.
func (m *Machine) keepUnfinished() {
	for _, e := range m.elections {
		if e.closing || e.store == TableStore || e == m.seat {
			continue
		}
		listed := m.view.table.Seat(e.store) != nil
		switch {
		case e.holds(m.t.Now) && m.seat == nil && m.fits():
			m.seat, e.wanted = e, true
		case listed:
			e.wanted = e.holds(m.t.Now) || m.silent(e) || m.ring.peers[e.store].proof == machine.Dead
		default:
			e.wanted = e.sought && e.taken()
		}
	}
}

func (e *election) taken() bool {
	reason := e.Wait().Reason
	return reason == safety.Occupied || reason == safety.Unclear
}

// seek goes for the seat that the replica had, or else the lowest that is free.
func (m *Machine) seek() {
	table := m.view.table
	if i := slices.IndexFunc(table.Seats, func(s Seat) bool { return s.ClaimID == m.work.claimID }); i >= 0 {
		if e := m.want(table.Seats[i].Number); !e.taken() {
			return
		}
	}
	if len(m.ring.probes) > 0 && m.ring.seekAt == 0 || !m.t.Due(m.ring.seekAt) {
		return
	}
	m.ring.seekAt = m.t.Now
	for number := 1; number <= MaxSeats; number++ {
		if table.Seat(number) == nil {
			e := m.want(number)
			if e.sought = true; !e.taken() {
				return
			}
		}
	}
}

// successor is the ith seat after this replica's, round the table.
func (m *Machine) successor(i int) *Seat {
	table := m.view.table
	if m.seat != nil {
		first, _ := table.find(m.seat.store + 1)
		i += first
	}
	return &table.Seats[i%len(table.Seats)]
}

func (m *Machine) others() int {
	if table := m.view.table; m.seat != nil && table.Seat(m.seat.store) != nil {
		return len(table.Seats) - 1
	}
	return len(m.view.table.Seats)
}

// standBy campaigns for the next seats, and for many more while all of those are silent. Their wait
// begins only then, so one seat further round is in view all along, for neighbours that go together.
func (m *Machine) standBy() {
	if m.seat == nil && m.fits() && len(m.view.table.Seats) < MaxSeats {
		return
	}
	// A watch is nearly free, and polling isn't.
	reach := 1
	if !m.ring.polls() {
		// A join changes this seat for as many replicas as it is far.
		const nearest, furthest = 3, 8
		if far := min(max((m.others()+1)/2, nearest), furthest); far <= m.others() {
			m.want(m.successor(far - 1).Number)
		}
		reach = 2
	}
	const widening = 8
	for i, silent := 0, 0; i < min(reach, m.others()); i++ {
		if m.silent(m.want(m.successor(i).Number)) {
			silent++
		}
		if silent == reach && m.record.healthy() {
			reach *= widening
		}
	}
}

// silent reports whether the seat's holder has missed a renewal, or is gone.
func (m *Machine) silent(e *election) bool {
	switch {
	case e.Store(0).Own:
		// A store may vouch for our own claim while that waits out the last.
		return true
	case e.seen == nil:
		return false
	case m.displaced(e):
		// Whoever clears this seat doesn't look beyond it.
		return true
	case e.seen.Alive:
		return false
	case e.wasAlive || e.seen.State != driver.Held:
		return true
	}
	patience := max(m.t.RetryPeriod, e.seen.Duration/6) * 5 / 4
	if m.ring.polls() {
		patience *= 2
	}
	return m.t.Due(e.changedAt + patience)
}

// displaced reports whether the seat has been taken from the claim that the table lists.
func (m *Machine) displaced(e *election) bool {
	listed := m.listed(e)
	return listed != nil && e.seen.State == driver.Held && e.seen.ClaimID() != listed.ClaimID
}
