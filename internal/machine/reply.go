package machine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

func (m *Machine) replied(event *Event) {
	if i := m.pending.index(func(p *pending) bool { return p.id == event.Request }); i >= 0 {
		p := m.pending.take(i)
		m.ended(&p, event)
	} else if s := m.watcher(event.Request); s != nil && s.follow.Watch.Ended(event.Err) {
		m.notifyAbout(s, Notice{Kind: Degraded, Op: Watch, Err: event.Err})
	}
}

func (m *Machine) ended(p *pending, event *Event) {
	s := &m.stores[p.store]
	switch {
	case p.op == Probe:
		m.probed(s, p.basis.Holder, event.Proof)
	case p.op == LookBack:
		m.lookedBack(s, p.basis, event.Past, event.Err)
	case p.op == Nominate:
		m.nominated(s, p, event)
	case event.Err == nil:
		m.succeeded(s, p, event.Seen)
	case errors.Is(event.Err, driver.ErrConflict):
		m.conflicted(s, p)
	default:
		m.failed(s, p, event.Err)
	}
}

// heard notes that a connection works. Errors of unknown outcome don't count: they
// may come from one bad server among several.
func (s *store) heard(p *pending) {
	if s.link.Heard(p.conn, p.sent) {
		s.follow.Watch.Restart()
	}
}

// answered notes that the store carried a request out, or found it in conflict.
func (m *Machine) answered(s *store, p *pending, warning error) {
	s.heard(p)
	s.link.Timed(p.sent)
	m.stretch.Answered(m.t.Now, s.link.Latest)
	// A read says nothing about writes, but none is due while another holds the store.
	if p.op != Get || !s.fault.writes || s.Waitable() && !s.fault.denied && !m.candidate.Claiming() {
		m.clearFault(s, warning)
	}
}

func (m *Machine) succeeded(s *store, p *pending, seen *driver.Observation) {
	m.answered(s, p, seen.Warning)
	s.fault.allowed |= 1 << p.op
	s.overlap.Proven = s.overlap.Proven || p.overlap
	if p.op == Renew {
		m.confirmed(s, s.Renewed(m.t.Now, p.query, seen))
	}
	current, prev, wasOwn := s.Current(p.query), s.Seen(), s.Own()
	news := s.Answered(m.t.Now, p.query, seen)
	m.observed(s, prev, wasOwn, &news)
	s.unsure = s.unsure && !current
	if news.Changed {
		s.follow.Watch.Owes()
	}
	if !news.Believed && seen.Revision == 0 {
		// Whether the record vanished before or after the newest sight is unknown.
		s.follow.MarkStale(0)
	}
}

func (m *Machine) conflicted(s *store, p *pending) {
	m.answered(s, p, nil)
	var grace time.Duration
	if p.op == Acquire {
		if !s.Own() {
			m.contention.lostRace(&m.t, m.t.Now-p.sent-s.link.Fastest)
		}
		// The watch is about to name the winner; all losers reading would double the burst.
		if s.follow.Watch.Live() && m.exit == Running {
			grace = m.t.RetryPeriod / 2
		}
	}
	if p.op == Renew {
		s.pace.Conflicted(p.sent, p.overlap)
		s.forget(p)
	}
	if s.Current(p.query) || p.overlap && s.Own() {
		s.follow.MarkStale(grace)
	}
}

// forget drops a write that was refused, so that the next isn't taken to overtake it.
func (s *store) forget(p *pending) { s.Forget(func(w safety.Sent) bool { return w.Seq == p.seq }) }

func (m *Machine) failed(s *store, p *pending, err error) {
	denied, isDenied := errors.AsType[*driver.DeniedError](err)
	throttled, isThrottled := errors.AsType[*driver.ThrottledError](err)
	switch {
	case isDenied && denied.Optional && p.op != Get:
		s.heard(p)
		m.overlapDenied(s, p.op, err)
		return
	case isDenied:
		s.heard(p)
	case isThrottled:
		s.heard(p)
		s.forget(p)
		s.pauseUntil = max(s.pauseUntil, m.t.Now+min(throttled.RetryAfter, m.t.LeaseDuration))
	case p.op == Acquire && s.Current(p.query):
		s.unsure = true
	}
	if p.op == Acquire && m.candidate.Claiming() && p.sent >= m.claimOpened {
		s.failures++
		s.refused = s.refused || isDenied
	}
	// A straggler says nothing about a store that has answered later requests.
	if p.sent < s.link.NewestAnswered {
		return
	}
	if p.op == Get && s.follow.SeenAt() <= p.sent {
		s.follow.CutOff()
	}
	m.noteFault(s, p.op, err, isDenied)
}

func (m *Machine) overlapDenied(s *store, op Op, err error) {
	if s.overlap.Denied(&m.t) {
		return
	}
	// The refused write is made again at once, in the basic way.
	s.pace.LastExact.Basis, s.lastRelease.Basis = nil, nil
	if s.overlap.Deny(&m.t, s.fault.err != nil) {
		m.notifyAbout(s, Notice{Kind: Degraded, Op: op, Err: err})
	}
}

// fault is a store's spell of failures.
type fault struct {
	// err is the latest failure, or nil while all is well.
	err   error
	since time.Duration
	// writes is set if the failures include a write, and denied if the latest is a denial.
	writes, denied bool
	// allowed has a bit for each Op that has ever succeeded.
	allowed uint8
}

func (m *Machine) noteFault(s *store, op Op, err error, denied bool) {
	f := &s.fault
	if f.err == nil {
		f.since, f.writes = m.t.Now, false
	}
	f.err, f.writes, f.denied = err, f.writes || op != Get, denied
	m.notifyAbout(s, Notice{Kind: Fault, Op: op, Err: err, Lasted: m.t.Now - f.since, Worked: f.allowed&(1<<op) != 0})
}

func (m *Machine) clearFault(s *store, warning error) {
	if s.fault.err != nil {
		m.notifyAbout(s, Notice{Kind: Recovered, Err: warning, Lasted: m.t.Now - s.fault.since})
		s.fault.err = nil
		s.follow.Watch.RetryNow()
	}
}
