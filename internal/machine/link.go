package machine

import (
	"slices"
	"time"
)

// link chooses the connections to one member (rule 3).
type link struct {
	// conn is the connection in use, or zero before the first request.
	conn uint64
	// lastSent is the last send on conn, and lastAsked that on any connection.
	lastSent, lastAsked time.Duration
	// silentSince is the first send on conn since it last answered, or Never.
	silentSince time.Duration

	// others are trial connections, and former ones with requests still on them.
	others []uint64
	// trial was dialled at trialAt.
	trial   uint64
	trialAt time.Duration

	// newestAnswered is the latest send time of any answered request.
	newestAnswered time.Duration
	// fastest and latest are the latencies of two of them.
	fastest, latest time.Duration
}

func newLink() link {
	return link{silentSince: Never, trialAt: longAgo, newestAnswered: longAgo, fastest: Never}
}

// silent allows a store that has just been slow to be as slow again. Each dial costs
// it a handshake, which it can least afford then.
func (m *Machine) silent(mb *member) bool {
	patience := max(min(m.cfg.RetryPeriod/2, time.Second), min(mb.link.latest*3/2, m.window/3))
	return mb.link.silentSince <= m.now.Mono-patience
}

func (m *Machine) hurried(mb *member) bool { return m.term.valid || m.exit != Running || mb.own }

// dialGap is the least time between two dials. Only a leader is in a hurry, and a
// candidate that has met a crowd leaves the dialling to the others most of the time.
func (m *Machine) dialGap(mb *member) time.Duration {
	if m.hurried(mb) {
		return 0
	}
	return min(m.cfg.RetryPeriod*3/4+8*m.spread(), m.cfg.LeaseDuration)
}

// choose says which connections a request takes: the one in use, a trial one, or both.
// A slow store keeps answering earlier requests, so only a silent one is dialled anew.
func (m *Machine) choose(mb *member) (current, trial bool) {
	l, now := &mb.link, m.now.Mono
	if !m.silent(mb) {
		return true, false
	}
	// The requests of one step all go the same way.
	justDialled := l.trialAt == now
	mayDial := justDialled || now >= l.trialAt+m.dialGap(mb)
	switch {
	case !mayDial:
		return true, false
	case !m.hurried(mb) && !m.inUse(l.conn):
		// A store that fails promptly may be overloaded, so the two take turns.
		trial = justDialled || l.trialAt < l.lastSent
		return !trial, trial
	case l.lastSent == now:
		return true, true
	}
	// Piling the faster retries onto a silent connection would only add load. So would
	// any, once requests have timed out and there is no term to save.
	hopeless := !m.term.valid && m.exit == Running && mb.fault.err != nil && m.inUse(l.conn)
	return !hopeless && now >= l.lastSent+m.cfg.RetryPeriod*3/4, true
}

// route returns the connections for a request, dialling as needed. Zero stands for none.
func (m *Machine) route(mb *member) (conns [2]uint64) {
	l, now := &mb.link, m.now.Mono
	if l.conn == 0 {
		l.conn = m.nextSerial()
	}
	current, trial := m.choose(mb)
	l.lastAsked = now
	if current {
		conns[0], l.lastSent, l.silentSince = l.conn, now, min(l.silentSince, now)
	}
	if trial {
		if l.trialAt != now || !slices.Contains(l.others, l.trial) {
			l.trial, l.trialAt = m.nextSerial(), now
			l.others = append(l.others, l.trial)
		}
		conns[1] = l.trial
	}
	return conns
}

// heard notes that a connection works. Errors of unknown outcome don't count: they
// may come from one bad server among several.
func (m *Machine) heard(mb *member, p *pending) {
	l := &mb.link
	switch {
	case p.conn == l.conn:
		l.silentSince = Never
	case p.conn > l.conn && l.silentSince < p.sent:
		l.others[slices.Index(l.others, p.conn)] = l.conn
		l.conn, l.silentSince = p.conn, Never
		m.dropWatch(mb)
	}
}

// answered notes that the store carried a request out, or found it in conflict.
func (m *Machine) answered(mb *member, p *pending) {
	m.heard(mb, p)
	mb.link.newestAnswered = max(mb.link.newestAnswered, p.sent)
	mb.link.latest = m.now.Mono - p.sent
	mb.link.fastest = min(mb.link.fastest, mb.link.latest)
	if p.op == Get {
		m.clearFault(mb, byRead)
	} else {
		m.clearFault(mb, byWrite)
	}
}

func (m *Machine) inUse(conn uint64) bool {
	for i := range m.pending {
		if m.pending[i].conn == conn {
			return true
		}
	}
	return false
}

func (m *Machine) hangUpIdle(mb *member) {
	if len(mb.link.others) == 0 {
		return
	}
	mb.link.others = slices.DeleteFunc(mb.link.others, func(conn uint64) bool {
		if m.inUse(conn) {
			return false
		}
		m.out.HangUp = append(m.out.HangUp, conn)
		return true
	})
}
