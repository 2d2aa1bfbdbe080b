package group

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/follow"
	"github.com/leasehold/leasehold/internal/machine/link"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// record is the traffic with the group's own record.
type record struct {
	link    link.Link
	watch   follow.Watch
	pending []pending
	// lastAsked is the last send of a read, or of a write that succeeded and so did for one.
	lastAsked time.Duration
	// stale is set from a conflict until the news of what won, which is read at staleAt.
	stale               bool
	staleAt, pauseUntil time.Duration
	// asOf is the last send of a request that showed the record, and overdue is set if a
	// read had to be repeated since the last answer.
	asOf    time.Duration
	overdue bool
	// latency is a moving average.
	latency time.Duration

	readErr, writeErr error
	failingSince      time.Duration
	// worked has a bit for each Op that has ever succeeded.
	worked uint8
}

type pending struct {
	id, conn uint64
	op       machine.Op
	sent     time.Duration
	changes  uint64
}

func newRecord(t *tick.Tick) record {
	return record{link: link.New(t), watch: follow.NewWatch(t), lastAsked: timing.LongAgo}
}

func (r *record) err() error { return cmp.Or(r.readErr, r.writeErr) }

func (r *record) healthy() bool { return r.readErr == nil && !r.link.Silent() }

func (r *record) uses(conn uint64) bool {
	return slices.ContainsFunc(r.pending, func(p pending) bool { return p.conn == conn })
}

// window is how long a read counts for. It may be that of the longest lease only if the record
// tells that to those who would wait it out.
func (m *Machine) window(seen *driver.Observation) time.Duration {
	return m.t.Stretched(min(m.longestLease(), seen.MaxDuration)).Window()
}

func (m *Machine) send(request machine.Request) {
	const mostPending = 8
	r := &m.record
	for _, conn := range r.link.Route(link.Need{Hurried: m.work.terms > 0, Busy: r.uses(r.link.Conn())}) {
		if conn == 0 {
			continue
		}
		// A slow store answers the oldest first, and one that is back the newest.
		if len(r.pending) >= mostPending {
			m.cancel(mostPending / 2)
		}
		request.ID, request.Conn, request.Fresh = m.t.NextID(), conn, conn != r.link.Conn()
		m.out.Requests = append(m.out.Requests, request)
		r.pending = append(r.pending, pending{request.ID, conn, request.Op, m.t.Now, m.view.changes})
	}
}

func (m *Machine) cancel(i int) {
	r := &m.record
	m.out.Cancel, r.pending = append(m.out.Cancel, r.pending[i].id), slices.Delete(r.pending, i, i+1)
}

func (m *Machine) expireRequests() {
	timeout := m.t.Window
	for r := &m.record; len(r.pending) > 0 && m.t.Due(r.pending[0].sent+timeout); {
		p := r.pending[0]
		m.cancel(0)
		m.failed(p, fmt.Errorf("%w within %s", machine.ErrNoAnswer, timeout))
	}
}

// nextRead leaves a little over a period, so that all requests together stay below twice
// those of a plain leader. The period grows with the latency, if the lease may.
func (m *Machine) nextRead() time.Duration {
	r := &m.record
	period := max(m.t.RetryPeriod, min(r.latency/2, m.t.Stretched(m.longestLease()).RetryPeriod))
	at := r.lastAsked + min(period*21/20, m.t.Window/3)
	switch {
	case m.work.terms > 0 && !r.healthy():
		at = min(at, r.lastAsked+period/3)
	case r.stale:
		at = min(at, max(r.staleAt, r.lastAsked+m.t.LeastGap()/8))
	}
	return max(at, r.pauseUntil)
}

func (m *Machine) followRecord() {
	r, w := &m.record, &m.record.watch
	if m.t.Due(m.nextRead()) {
		r.lastAsked, r.stale, r.overdue = m.t.Now, false, r.link.Silent()
		m.send(machine.Request{Op: machine.Get})
		m.t.WakeAt(m.nextRead())
	}
	if w.Review(); w.GivenUp != 0 {
		m.out.Cancel, w.GivenUp = append(m.out.Cancel, w.GivenUp), 0
	}
	if m.informed() && r.readErr == nil && w.Due() {
		w.Opened(m.t.NextID(), w.Query)
		m.out.Requests = append(m.out.Requests, machine.Request{ID: w.Request, Op: machine.Watch, Conn: r.link.Conn()})
	}
	m.out.HangUp = r.link.HangUpIdle(m.out.HangUp, r.uses)
}

func (m *Machine) recordAnswered(event *machine.Event) bool {
	r := &m.record
	i := slices.IndexFunc(r.pending, func(p pending) bool { return p.id == event.Request })
	switch {
	case i >= 0:
		p := r.pending[i]
		r.pending = slices.Delete(r.pending, i, i+1)
		if event.Err == nil || errors.Is(event.Err, driver.ErrConflict) {
			m.answered(p, event)
		} else {
			m.failed(p, event.Err)
		}
	case event.Request != r.watch.Request:
		return false
	case event.Kind == machine.WatchEvent:
		r.watch.Delivered()
		m.observe(query{}, event.Seen)
	case r.watch.Ended(event.Err):
		m.degrade(TableStore, machine.Notice{Kind: machine.Degraded, Op: machine.Watch, Err: event.Err})
	}
	return true
}

func (m *Machine) answered(p pending, event *machine.Event) {
	r := &m.record
	if r.link.Heard(p.conn, p.sent) {
		r.watch.Restart()
	}
	r.link.Timed(p.sent)
	r.overdue = false
	r.latency = cmp.Or(r.latency, r.link.Latest)*3/4 + r.link.Latest/4
	m.clearFault(p.op)
	if event.Err != nil {
		m.conflicted(p)
		return
	}
	if r.worked |= 1 << p.op; p.op == machine.Acquire {
		r.lastAsked, m.writer.conflicts = max(r.lastAsked, p.sent), 0
	}
	prev := m.view.seen
	r.asOf = max(r.asOf, p.sent)
	m.observe(query{linearizable: true, changes: p.changes, until: p.sent + m.window(event.Seen)}, event.Seen)
	if prev != nil && !m.view.seen.Equal(&prev.Record) {
		r.watch.Owes()
	}
	if p.op == machine.Acquire {
		m.tellEvictions()
	}
}

func (m *Machine) conflicted(p pending) {
	r := &m.record
	m.writer.conflicts++
	if r.stale = r.stale || p.changes == m.view.changes; r.watch.Live() {
		// The watch is about to name the winner.
		r.staleAt = m.t.Now + 4*m.slot()
	}
}

func (m *Machine) failed(p pending, err error) {
	r := &m.record
	throttled, isThrottled := errors.AsType[*driver.ThrottledError](err)
	if isThrottled {
		r.pauseUntil = max(r.pauseUntil, m.t.Now+min(throttled.RetryAfter, m.t.LeaseDuration))
	}
	if _, denied := errors.AsType[*driver.DeniedError](err); (denied || isThrottled) && r.link.Heard(p.conn, p.sent) {
		r.watch.Restart()
	}
	// A straggler says nothing about a store that has answered later requests.
	if p.sent < r.link.NewestAnswered {
		return
	}
	if r.err() == nil {
		r.failingSince = m.t.Now
	}
	if p.op == machine.Get {
		r.readErr = err
	} else {
		r.writeErr = err
	}
	m.pass(TableStore, machine.Notice{Kind: machine.Fault, Op: p.op, Err: err, Lasted: m.t.Now - r.failingSince, Worked: r.worked&(1<<p.op) != 0})
}

// clearFault follows an answer. A read says nothing about writes, as long as there is one to make.
func (m *Machine) clearFault(op machine.Op) {
	r := &m.record
	failing := r.err() != nil
	if r.readErr = nil; op != machine.Get || m.writer.wantedAt == never {
		r.writeErr = nil
	}
	if failing && r.err() == nil {
		m.pass(TableStore, machine.Notice{Kind: machine.Recovered, Lasted: m.t.Now - r.failingSince})
		r.watch.RetryNow()
	}
}
