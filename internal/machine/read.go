package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// doubt marks the view as out of date. It is read after grace, unless news comes
// first.
func (m *Machine) doubt(mb *member, grace time.Duration) {
	at := max(m.now.Mono+grace, mb.lastRead+m.leastGap())
	if !mb.stale {
		mb.stale, mb.readAt = true, at
	}
}

// quiet is how long a watch may say nothing before it is checked by a read. Any
// sensible holder renews more often than this.
func (m *Machine) quiet(mb *member) time.Duration {
	return max(m.fullWait(mb.seen)/3, m.cfg.RetryPeriod*3/2)
}

func (m *Machine) nextRead(mb *member) time.Duration {
	leaving := m.Phase() == Leaving
	var at time.Duration
	switch {
	case leaving && !mb.own && !mb.unsure:
		return Never
	case mb.stale:
		at = mb.readAt
	case leaving && mb.unsure:
		at = mb.lastRead + m.retryGap(mb)
	case leaving || mb.hold.held || m.claim != nil && mb.hold.failures == 0:
		// The replies to writes tell all that a read would.
		return Never
	case mb.watch.live() && mb.seenAt >= mb.lastRead:
		at = mb.seenAt + m.quiet(mb)
	case mb.watch.refused && mb.seenAt >= mb.lastRead && mb.seen.State == driver.Held && !mb.own:
		// Polling for good, so no more often than client-go does on average.
		at = mb.readAt + m.cfg.RetryPeriod*4/5
	default:
		at = max(mb.readAt, mb.watch.opened+m.cfg.RetryPeriod/2)
	}
	return max(at, mb.pauseUntil)
}

func (m *Machine) read(mb *member) {
	if m.due(m.nextRead(mb)) {
		// The last read is overdue, with no news since.
		if m.silent(mb) && !mb.hold.held && mb.seenAt < mb.lastRead {
			mb.stale = true
		}
		m.sendRead(mb)
		m.wakeAt(m.nextRead(mb))
	}
}

func (m *Machine) sendRead(mb *member) {
	mb.lastRead, mb.readAt = m.now.Mono, m.now.Mono+m.retryGap(mb)
	for _, conn := range m.route(mb) {
		if conn != 0 {
			m.emit(mb, Request{Op: Get, Conn: conn})
		}
	}
}
