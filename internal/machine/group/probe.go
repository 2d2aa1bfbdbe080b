package group

import (
	"slices"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/follow"
)

// peer is what this host knows of a claim in the table.
type peer struct {
	claimID string
	// holder stands for its record in a probe.
	holder *driver.Observation
	proof  machine.Proof
}

type probe struct {
	id      uint64
	seat    int
	claimID string
}

// probePeers asks this host once about each claim, and then keeps an eye on the next few that
// it knows. That takes no request, so the death of a neighbour is seen wherever it sits.
func (m *Machine) probePeers() {
	r, table := &m.ring, m.view.table
	if r.table != table {
		r.table, r.probeAt = table, min(r.probeAt, follow.NextProbe(&m.t))
		for i := range table.Seats {
			s := &table.Seats[i]
			if s.Number >= len(r.peers) {
				r.peers = append(r.peers, make([]peer, s.Number+1-len(r.peers))...)
			}
			if p := &r.peers[s.Number]; p.claimID != s.ClaimID {
				holder := driver.Record{State: driver.Held, Native: true, Holder: s.Identity + "_" + s.ClaimID}
				*p = peer{claimID: s.ClaimID, holder: &driver.Observation{Record: holder}}
				m.probe(s)
			}
		}
	}
	if len(r.probes) > 0 || !m.t.Due(r.probeAt) {
		return
	}
	const mostNeighbours = 4
	r.probeAt = never
	for i, neighbours := 0, 0; i < m.others() && neighbours < mostNeighbours; i++ {
		s := m.successor(i)
		if r.peers[s.Number].proof != machine.Living {
			continue
		}
		// An election that has read the seat does its own probing.
		if e := m.election(s.Number); e == nil || e.seen == nil {
			m.probe(s)
		}
		neighbours++
	}
}

func (m *Machine) probe(s *Seat) {
	if m.seat != nil && m.seat.store == s.Number {
		return
	}
	id := m.t.NextID()
	m.ring.probes = append(m.ring.probes, probe{id, s.Number, s.ClaimID})
	m.out.Requests = append(m.out.Requests, machine.Request{ID: id, Op: machine.Probe, Store: s.Number, Basis: m.ring.peers[s.Number].holder})
}

// probed only draws attention to a seat. Its election asks for the proof again.
func (m *Machine) probed(event *machine.Event) {
	r := &m.ring
	i := slices.IndexFunc(r.probes, func(p probe) bool { return p.id == event.Request })
	if i < 0 {
		return
	}
	asked := r.probes[i]
	r.probes = slices.Delete(r.probes, i, i+1)
	if p := &r.peers[asked.seat]; p.claimID == asked.claimID {
		// A file that has gone was that of a claim that has ended, or has been replaced.
		r.probeAt, p.proof = min(r.probeAt, follow.NextProbe(&m.t)), event.Proof
		if p.proof == machine.Dead && !m.leaving {
			if m.want(asked.seat); r.seekAt == 0 {
				r.seekAt = m.t.Now + m.t.RetryPeriod/4
			}
		}
	}
}
