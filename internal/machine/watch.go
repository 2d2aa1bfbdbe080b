package machine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// watch is a member's stream of changes (rule 9).
type watch struct {
	// request is the open watch, or zero.
	request uint64
	opened  time.Duration
	// delivered is set once the open watch has sent an event.
	delivered bool
	// owedSince is since when it is known to be behind, or Never.
	owedSince time.Duration

	openAt, backoff time.Duration
	refused         bool
	// excusedUntil is the end of the time in which denials are put down to a restart.
	// It is Never from a watch's delivery until the next denial.
	excusedUntil time.Duration
}

func (w *watch) live() bool { return w.request != 0 && w.owedSince == Never }

func (m *Machine) watcher(request uint64) *member {
	for i := range m.members {
		if m.members[i].watch.request == request {
			return &m.members[i]
		}
	}
	return nil
}

func (m *Machine) keepWatch(mb *member) {
	w := &mb.watch
	if w.request != 0 {
		if w.live() || !m.due(w.owedSince+m.window) {
			return
		}
		m.dropWatch(mb)
	}
	// While reads fail, so would a watch.
	if mb.stale || m.Phase() == Leaving || !m.due(w.openAt) {
		return
	}
	w.request = m.emit(mb, Request{Op: Watch, Conn: mb.link.conn})
	w.opened, w.owedSince, w.delivered = m.now.Mono, m.now.Mono, false
	m.wakeAt(w.owedSince + m.window)
}

// dropWatch gives up the open watch, if any, for a new one.
func (m *Machine) dropWatch(mb *member) {
	w := &mb.watch
	if w.request != 0 {
		m.out.Cancel = append(m.out.Cancel, w.request)
		w.request = 0
	}
	w.retryNow()
}

// retryNow ends a backoff whose cause has probably gone.
func (w *watch) retryNow() {
	if !w.refused {
		w.openAt = 0
	}
}

func (m *Machine) sighted(event *Event) {
	mb := m.watcher(event.Request)
	if mb == nil {
		return
	}
	w := &mb.watch
	first := !w.delivered
	w.delivered, w.owedSince, w.refused, w.excusedUntil = true, Never, false, Never
	believed, changed := m.observe(mb, event.Seen, false)
	// A stream that keeps up shows that the connection works, but not that writes
	// on it do: they may be failing on this one server.
	if changed && mb.fault.err == nil {
		mb.link.silentSince = Never
	}
	// A watch that starts in the past either lags or is on a restored store.
	if first && !believed && !event.Seen.Equal(&mb.seen.Record) && !mb.hold.held {
		m.doubt(mb, m.cfg.RetryPeriod)
		// If it lacks a whole term, a write may hide the restore before the read does.
		if event.Seen.Token < mb.seen.Token && mb.holderSince <= w.opened {
			m.checkTampering(mb, event.Seen, true)
		}
	}
}

func (m *Machine) watchEnded(mb *member, err error) {
	w, period := &mb.watch, m.cfg.RetryPeriod
	w.request = 0
	_, denied := errors.AsType[*driver.DeniedError](err)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		w.openAt, w.refused = Never, true
	case denied && m.now.Mono < w.excusedUntil:
		w.excusedUntil = min(w.excusedUntil, m.now.Mono+m.startUpTime())
		w.openAt = w.excusedUntil
	case denied:
		if !w.refused {
			m.notifyAbout(mb, Notice{Kind: Degraded, Op: Watch, Err: err})
		}
		w.openAt, w.refused = m.now.Mono+askAgainAfter, true
	case w.delivered && m.now.Mono >= w.opened+period:
		w.openAt, w.backoff = m.now.Mono+m.jitter(m.leastGap()), 0
	default:
		w.backoff = min(max(2*w.backoff, period/4, 1), 2*m.cfg.LeaseDuration)
		w.openAt = m.now.Mono + w.backoff - m.jitter(w.backoff/4)
		if throttled, ok := errors.AsType[*driver.ThrottledError](err); ok {
			w.openAt += min(throttled.RetryAfter, m.cfg.LeaseDuration)
		}
	}
}
