package group

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/follow"
)

// founderIdentity holds the group's record while a plain leader, or a lost table, is waited out.
const founderIdentity = TableHolder + "-founder"

// election is an ordinary one, on a seat or on the group's record.
type election struct {
	*machine.Machine
	store int
	// deadline is zero unless it has a term.
	wake, deadline, beganAt time.Duration
	// claimID is that of the latest term, and working is set until it has heard of that work's return.
	claimID string
	working bool
	// sought is set if it was opened to find a seat. wanted is scratch for chooseElections.
	sought, wanted, closing bool

	requests, conns aliases

	// The record last changed at changedAt, to seen. wasAlive is set if the store has vouched
	// for that holder.
	seen      *driver.Observation
	changedAt time.Duration
	wasAlive  bool
	past      past
}

// aliases pair an election's own numbers with those that are unique among all.
type aliases []alias

type alias struct {
	inner, outer uint64
	// listed is the claim that the table had for the seat when a request was sent.
	listed string
}

func (a aliases) byInner(id uint64) int {
	return slices.IndexFunc(a, func(x alias) bool { return x.inner == id })
}

// drop appends the outer numbers of some to list, and forgets them.
func (a *aliases) drop(list, inner []uint64) []uint64 {
	for _, id := range inner {
		if i := a.byInner(id); i >= 0 {
			list, *a = append(list, (*a)[i].outer), slices.Delete(*a, i, i+1)
		}
	}
	return list
}

func (a aliases) dropAll(list []uint64) []uint64 {
	for _, x := range a {
		list = append(list, x.outer)
	}
	return list
}

// election returns the one on store that isn't closing, or nil.
func (m *Machine) election(store int) *election {
	for _, e := range m.elections {
		if e.store == store && !e.closing {
			return e
		}
	}
	return nil
}

// want keeps an election on store, or opens one.
func (m *Machine) want(store int) *election {
	e := m.election(store)
	if e == nil {
		// Gated gives a replica time to take its own seat again after an outage.
		cfg := machine.Config{Identity: m.identity, Timings: m.t.Timings, Stores: 1, Gated: true, Seed: m.t.Random.Uint64()}
		if store == TableStore {
			cfg.Identity, cfg.Gated = founderIdentity, false
		}
		e = &election{Machine: machine.New(cfg), store: store}
		m.elections = append(m.elections, e)
		m.step(e, machine.Event{Kind: machine.Wake})
	}
	e.wanted = true
	return e
}

func (m *Machine) wakeElections() {
	// One that exits leaves the list.
	for i := len(m.elections) - 1; i >= 0; i-- {
		if e := m.elections[i]; e.wake <= m.t.Now {
			m.step(e, machine.Event{Kind: machine.Wake})
		}
	}
}

// closeUnwanted has the other elections give back what they hold, and exit.
func (m *Machine) closeUnwanted() {
	for i := len(m.elections) - 1; i >= 0; i-- {
		e := m.elections[i]
		if !e.wanted && !e.closing {
			e.closing, m.ring.probeAt = true, min(m.ring.probeAt, follow.NextProbe(&m.t))
			m.t.WakeAt(m.ring.probeAt)
			m.forget(e)
			m.step(e, machine.Event{Kind: machine.Shutdown})
		}
		if e.wanted = false; e.working && (e.closing || e.deadline == 0) && (e != m.seat || m.work.working == 0) {
			e.working = false
			m.step(e, machine.Event{Kind: machine.WorkReturned})
		}
	}
}

func (m *Machine) forget(e *election) {
	switch e {
	case m.seat:
		m.seat = nil
	case m.founder:
		m.founder = nil
	}
}

func (m *Machine) electionAnswered(event *machine.Event) bool {
	for _, e := range m.elections {
		i := slices.IndexFunc(e.requests, func(a alias) bool { return a.outer == event.Request })
		if i < 0 {
			continue
		}
		if event.Request = e.requests[i].inner; event.Kind == machine.Reply {
			if event.Seen != nil && event.Err == nil && e.past.answered(m.t.Now, e.requests[i].listed, event.Seen) {
				m.news = true
			}
			e.requests = slices.Delete(e.requests, i, i+1)
		}
		if e == m.founder && event.Seen != nil && event.Err == nil {
			m.observe(query{}, event.Seen)
		}
		m.step(e, *event)
		return true
	}
	return false
}

func (m *Machine) step(e *election, event machine.Event) {
	out := e.Step(machine.Now{Mono: m.t.Now, Wall: m.wall}, event)
	e.wake, e.deadline = out.Wake, out.Deadline
	m.news = m.news || len(out.Notices) > 0 || out.Exit != machine.Running || e == m.founder
	for i := range out.Notices {
		m.heed(e, &out.Notices[i])
	}
	for i := range out.Requests {
		m.relay(e, &out.Requests[i])
	}
	if len(out.Cancel)+len(out.HangUp) > 0 {
		m.out.Cancel, m.out.HangUp = e.requests.drop(m.out.Cancel, out.Cancel), e.conns.drop(m.out.HangUp, out.HangUp)
	}
	m.followHolder(e)
	switch out.Exit {
	case machine.Running:
	case machine.ExitOverrun:
		if e == m.seat && m.work.working > 0 {
			m.out.Exit = machine.ExitOverrun
			return
		}
		// The process was paused, and there is no work that could overrun.
		m.notify(Notice{Kind: ClaimClosed, Store: e.store, ClaimID: e.claimID})
		fallthrough
	default:
		m.out.Cancel, m.out.HangUp = e.requests.dropAll(m.out.Cancel), e.conns.dropAll(m.out.HangUp)
		m.elections, e.working = slices.DeleteFunc(m.elections, func(other *election) bool { return other == e }), false
		m.forget(e)
	}
}

func (m *Machine) relay(e *election, inner *machine.Request) {
	a := alias{inner: inner.ID, outer: m.t.NextID()}
	if listed := m.listed(e); listed != nil {
		a.listed = listed.ClaimID
	}
	e.requests, m.out.Requests = append(e.requests, a), append(m.out.Requests, *inner)
	r := &m.out.Requests[len(m.out.Requests)-1]
	r.ID, r.Store = a.outer, e.store
	if r.Conn != 0 {
		if e.conns.byInner(r.Conn) < 0 {
			e.conns = append(e.conns, alias{inner: r.Conn, outer: m.t.NextID()})
		}
		r.Conn = e.conns[e.conns.byInner(r.Conn)].outer
	}
}

// listed is the table's entry for the election's seat, whoever has it, or nil.
func (m *Machine) listed(e *election) *Seat {
	if m.view.table == nil {
		return nil
	}
	return m.view.table.Seat(e.store)
}

func (m *Machine) heed(e *election, n *machine.Notice) {
	switch n.Kind {
	case machine.ClaimOpened:
		e.past.open, e.past.ousted = n.ClaimID, ""
		m.notify(Notice{Kind: ClaimOpened, Store: e.store, ClaimID: n.ClaimID})
	case machine.ClaimClosed:
		m.notify(Notice{Kind: ClaimClosed, Store: e.store, ClaimID: n.ClaimID})
	case machine.TermBegan:
		e.claimID, e.working, e.beganAt, m.work.reviewAt = n.ClaimID, true, m.t.Now, 0
		m.notify(Notice{Kind: ClaimBegan, Store: e.store, ClaimID: n.ClaimID})
	case machine.TermEnded:
		if e == m.seat {
			m.lose(n.Cause, e.store, n.Err)
		}
	case machine.Degraded:
		m.degrade(e.store, *n)
	case machine.Fault, machine.Recovered, machine.Tampered, machine.Unvouched, machine.Stretched, machine.ReleaseFailed:
		m.pass(e.store, *n)
	default:
	}
}

// degrade tells of each denied permission once, as every seat would say the same.
func (m *Machine) degrade(store int, n machine.Notice) {
	if m.ring.degraded&(1<<n.Op) == 0 {
		m.ring.degraded |= 1 << n.Op
		m.pass(store, n)
	}
}

func (m *Machine) pass(store int, n machine.Notice) {
	n.Store = store
	m.notify(Notice{Kind: Election, Store: store, Inner: &n})
}

func (m *Machine) followHolder(e *election) {
	seen, prev := e.Store(0).Seen, e.seen
	if seen == prev {
		return
	}
	m.news = m.news || e != m.seat
	if prev == nil || !seen.Equal(&prev.Record) {
		e.changedAt, e.wasAlive = m.t.Now, false
	}
	if prev == nil || seen.Holder != prev.Holder {
		e.past.meet(seen.ClaimID())
	}
	e.seen, e.wasAlive = seen, e.wasAlive || seen.Alive
}
