// Package group makes every decision of a replica in a group of shards. Like package
// machine, whose elections it runs, it has no goroutine, clock or I/O.
//
// A replica holds a seat, which is an ordinary election, and stands by for the next few seats.
// The group's own record is a table of who owns what. rules.go says what is safe.
package group

import (
	"cmp"
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

const never = machine.Never

// Machine is one replica during one Run.
type Machine struct {
	t        tick.Tick
	identity string
	address  string
	wall     time.Time
	out      Output

	view   view
	record record
	writer writer

	// seat is the election that this replica's shards rest on, and founder the one for
	// the group's own record. Both are among elections, or nil.
	elections     []*election
	seat, founder *election
	ring          ring

	shards []shard
	work   work

	// Most steps only renew the seat or probe a holder. The replica's own decisions wait
	// for news, or for decideAt.
	news     bool
	decideAt time.Duration

	announced Wait
	// leaving is set by Shutdown, and leaveBy once all work has returned too.
	leaving bool
	leaveBy time.Duration
}

// New returns a machine that starts with its first step, a Wake.
func New(cfg Config) *Machine {
	m := &Machine{
		t:        tick.Tick{Timings: cfg.Timings, Lease: cfg.LeaseDuration, Window: cfg.Stretched(cfg.MaxLeaseDuration).Window()},
		identity: cfg.Identity, address: cfg.Address, shards: make([]shard, cfg.Count), leaveBy: never, work: work{reviewAt: never},
	}
	m.t.Random.Seed(cfg.Seed, ^cfg.Seed)
	m.record, m.writer = newRecord(&m.t), writer{wantedAt: never, sentAt: timing.LongAgo, luck: m.t.Random.Uint64()}
	if cfg.Previous != nil {
		m.view = cfg.Previous.view
	}
	m.view.longest, m.view.deadline, m.view.decode = max(m.view.longest, m.longestLease()), 0, cfg.Decode
	if cfg.Decode == nil {
		m.view.decode = Decode
	}
	return m
}

func (m *Machine) longestLease() time.Duration { return max(m.t.LeaseDuration, m.t.MaxLeaseDuration) }

// Step takes the time and one event. It must not be called after an Exit.
func (m *Machine) Step(now machine.Now, event Event) *Output {
	m.t.Now, m.t.Wake, m.wall = now.Mono, never, now.Wall
	out := &m.out
	out.Notices, out.Requests, out.Cancel, out.HangUp = out.Notices[:0], out.Requests[:0], out.Cancel[:0], out.HangUp[:0]

	if m.work.terms > 0 && (now.Mono >= m.deadline() || event.Kind == machine.Expired) {
		m.news = true
		m.lapse()
	}
	switch event.Kind {
	case machine.Reply, machine.WatchEvent:
		if !m.electionAnswered(&event.Event) {
			if m.news = true; !m.recordAnswered(&event.Event) {
				m.probed(&event.Event)
			}
		}
	case machine.Shutdown:
		m.news = true
		m.shutdown()
	case machine.WorkReturned:
		m.news = true
		m.workReturned(event.Shard)
	case machine.Wake, machine.Expired:
	}
	m.advance()
	out.Wake = m.t.Wake
	return out
}

func (m *Machine) advance() {
	m.wakeElections()
	if m.news || m.t.Due(m.decideAt) {
		m.news = false
		m.decide()
		m.decideAt = m.t.Wake
	}
	if m.out.Deadline = 0; m.work.terms > 0 {
		m.out.Deadline = m.deadline()
		m.t.WakeAt(m.out.Deadline)
	}
	for _, e := range m.elections {
		m.t.WakeAt(e.wake)
	}
	if m.leaving && len(m.elections) == 0 && m.out.Exit == machine.Running {
		m.out.Exit, m.out.Requests = machine.ExitShutdown, m.out.Requests[:0]
	}
}

func (m *Machine) decide() {
	m.chooseElections()
	m.reviewShards()
	m.expireRequests()
	m.write()
	m.followRecord()
	if wait := m.Wait(); wait != m.announced {
		if m.announced = wait; wait.Reason != NotWaiting && wait.Reason != Unread && !m.leaving {
			m.notify(Notice{Kind: Waiting, Wait: wait})
		}
	}
}

func (m *Machine) notify(n Notice) { m.out.Notices = append(m.out.Notices, n) }

// leaveTime bounds the wait for the table to drop a replica. If it doesn't, the
// release of the seat lets the next replica do it.
const leaveTime = 2 * time.Second

func (m *Machine) shutdown() {
	if !m.leaving {
		m.leaving = true
		m.drainAll()
	}
}

// observe takes in a sight of the group's record, from any source.
func (m *Machine) observe(q query, seen *driver.Observation) {
	prev, had, informed := m.view.seen, m.view.table, m.informed()
	cause := m.view.observe(m.t.Now, q, seen)
	table := m.view.table
	if cause != 0 && !errors.Is(m.view.err, ErrNewerTable) {
		m.notify(Notice{Kind: Tampered, Cause: cause, Err: m.view.err})
	}
	if had != nil && (table == nil || table.Epoch != had.Epoch) {
		m.lose(cmp.Or(cause, safety.Overwritten), TableStore, nil)
	}
	if table != had || !informed {
		m.work.reviewAt = 0
	}
	if prev == nil || prev.Revision != m.view.seen.Revision {
		m.record.stale, m.writer.changedAt = false, m.t.Now
	}
}

// informed reports whether the group's record has been read lately.
func (m *Machine) informed() bool { return m.t.Now < m.view.deadline }

// Table is the newest one, or nil if the record has none to go by. It may be kept and shared
// with other goroutines, and the pointer changes only when the record does.
func (m *Machine) Table() *Table { return m.view.table }

// Currency says how far Table can be relied on.
type Currency struct {
	// AsOf is the send of the newest read or write that was answered. The table is out of date at Until.
	AsOf, Until time.Duration
	// CutOff is set from a read that has failed or is overdue, until an answer.
	CutOff bool
}

// Currency is that of Table.
func (m *Machine) Currency() Currency {
	return Currency{AsOf: m.record.asOf, Until: m.view.deadline, CutOff: m.record.overdue || m.record.readErr != nil || !m.informed()}
}

// Seat is the number of this replica's seat in Table, or zero.
func (m *Machine) Seat() int {
	if s := m.listing(); s != nil {
		return s.Number
	}
	return 0
}

// Wait says why the replica can have no shards.
func (m *Machine) Wait() Wait {
	switch v := &m.view; {
	case !m.informed():
		return Wait{Reason: Unread}
	case errors.Is(v.err, ErrNewerTable):
		return Wait{Reason: NewerTable}
	case errors.Is(v.err, ErrNoTable) && v.seen.State == driver.Held && v.seen.Identity() != founderIdentity:
		return Wait{Reason: PlainHolder, Holder: v.seen.Identity()}
	case v.table == nil:
		return Wait{Reason: NoTable}
	case !m.fits():
		return Wait{Reason: OtherCount, Count: v.table.Count()}
	case v.table.Settling != 0 || m.t.Now < v.trustedAt:
		return Wait{Reason: Settling, Length: cmp.Or(v.table.Settling, v.longest)}
	case m.listing() != nil:
		return Wait{}
	case m.writer.full == v.table || m.seat == nil && len(v.table.Seats) == MaxSeats:
		return Wait{Reason: Full}
	}
	return Wait{Reason: NoSeat}
}

// Err is the latest failure of the table or of the replica's own seat, until that answers again.
func (m *Machine) Err() error {
	err := m.record.err()
	for _, e := range m.elections {
		if e == m.seat || e == m.founder || m.seat == nil && e.sought {
			err = cmp.Or(err, e.Store(0).Err)
		}
	}
	return err
}

// Working lists the shards whose work has yet to return, in order.
func (m *Machine) Working() (shards []int) {
	for i := range m.shards {
		if m.shards[i].phase != idle {
			shards = append(shards, i)
		}
	}
	return shards
}
