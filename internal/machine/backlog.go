package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// pending is an unanswered request, other than a watch.
type pending struct {
	id, conn, seq uint64
	op            Op
	overlap       bool
	store         int
	sent          time.Duration
	// lateAt is when it counts as failed, and then when it is given up.
	lateAt time.Duration
	// wantedUntil is when to cancel it without counting that as a failure.
	wantedUntil time.Duration
	basis       *driver.Observation
	query       safety.Query
}

// backlog is the pending requests, oldest first.
type backlog []pending

func (b backlog) index(which func(*pending) bool) int {
	for i := range b {
		if which(&b[i]) {
			return i
		}
	}
	return -1
}

func (b backlog) awaits(s *store, op Op) bool {
	return b.index(func(p *pending) bool { return p.store == s.index && p.op == op }) >= 0
}

func (b *backlog) uses(conn uint64) bool {
	return b.index(func(p *pending) bool { return p.conn == conn }) >= 0
}

// oldest is the send time of a store's oldest request, or Never.
func (b backlog) oldest(s *store) time.Duration {
	if i := b.index(func(p *pending) bool { return p.store == s.index }); i >= 0 {
		return b[i].sent
	}
	return Never
}

func (b *backlog) take(i int) pending {
	p := (*b)[i]
	*b = slices.Delete(*b, i, i+1)
	return p
}

// surplus returns the request to cancel if there are more than most on conn, or on the
// store's other connections, and otherwise -1. It keeps the oldest, which a slow store
// answers first, and the newest, which one that is back does, and spaces the rest evenly.
func (b backlog) surplus(s *store, onConn bool, most int, now time.Duration) int {
	group := make([]int, 0, mostWhileSlow+2)
	for i := range b {
		if p := &b[i]; p.store == s.index && p.op < Watch && (p.conn == s.link.Conn()) == onConn {
			group = append(group, i)
		}
	}
	drop, least := -1, Never
	for i := 1; i < len(group)-1 && len(group) > most && b[group[i]].sent < now; i++ {
		if gap := b[group[i+1]].sent - b[group[i-1]].sent; gap <= least {
			drop, least = group[i], gap
		}
	}
	return drop
}

// A silent store gets few requests at a time, however many periods fit in a window.
const (
	// mostOfHolder and mostOfStandby bound the requests on the connection in use, and
	// likewise those on all others, and so those connections.
	mostOfHolder  = 8
	mostOfStandby = 3
	// mostWhileSlow replaces mostOfHolder on a connection that answers.
	mostWhileSlow = 24
	// mostWrites bounds the writes whose sight would confirm them.
	mostWrites = 32
)

func (m *Machine) thin(s *store) {
	onConn, others := mostOfStandby, mostOfStandby
	if m.candidate.Claiming() || m.hurried(s) {
		if onConn, others = mostOfHolder, mostOfHolder; !s.link.Silent() {
			onConn = mostWhileSlow
		}
	}
	for len(m.pending) > others {
		i := m.pending.surplus(s, true, onConn, m.t.Now)
		if i < 0 {
			if i = m.pending.surplus(s, false, others, m.t.Now); i < 0 {
				return
			}
		}
		p := m.cancel(i)
		s.unsure = s.unsure || p.op == Acquire && s.Current(p.query)
	}
}

// forgetOldWrites makes room for a write, at the cost of the oldest that have ended.
func (m *Machine) forgetOldWrites(s *store) {
	if !s.pace.Overdue() {
		return
	}
	s.Forget(func(w safety.Sent) bool { return w.At <= m.t.Now-m.timeout })
	surplus := 1 - mostWrites
	for range s.Unconfirmed {
		surplus++
	}
	if surplus <= 0 {
		return
	}
	s.Forget(func(w safety.Sent) bool {
		forget := surplus > 0 && m.pending.index(func(p *pending) bool { return p.seq == w.Seq }) < 0
		if forget {
			surplus--
		}
		return forget
	})
}

func (m *Machine) cancel(i int) pending {
	m.out.Cancel = append(m.out.Cancel, m.pending[i].id)
	return m.pending.take(i)
}

// ErrNoAnswer is the failure of a request that the machine gave up on.
var ErrNoAnswer = errors.New("no answer")

// expireRequests counts a request as failed after a window, and gives it up when even
// success would extend nothing. That is later only for a lease that can stretch.
func (m *Machine) expireRequests() {
	for i := 0; i < len(m.pending); i++ {
		if m.pending[i].lateAt > m.t.Now {
			continue
		}
		p := m.pending[i]
		if end := p.sent + m.timeout; end > m.t.Now {
			if m.pending[i].lateAt = end; p.op > Release {
				continue
			}
		} else {
			m.cancel(i)
			i--
		}
		m.ended(&p, &Event{Err: fmt.Errorf("%w within %s", ErrNoAnswer, p.lateAt-p.sent)})
	}
}

// withdraw cancels the writes that could only get in the way of others.
func (m *Machine) withdraw() {
	for i := 0; i < len(m.pending); {
		switch p := &m.pending[i]; {
		case p.op == Acquire && m.beaten(p):
			m.contention.lostRace(&m.t, m.t.Now-p.sent-m.stores[p.store].link.Fastest)
			m.cancel(i)
		case m.t.Due(p.wantedUntil):
			m.cancel(i)
		default:
			i++
		}
	}
}

// beaten reports whether an acquire has lost its race and is still queued. Once it is
// withdrawn the store can drop it, instead of serving a crowd's ahead of the winner's writes.
func (m *Machine) beaten(acquire *pending) bool {
	s := &m.stores[acquire.store]
	lost := !m.candidate.Claiming() && !s.Own() && s.Seen().State == driver.Held && s.Seen().Holder != acquire.basis.Holder
	return lost && m.t.Due(acquire.sent+s.link.Fastest+m.t.RetryPeriod/8)
}
