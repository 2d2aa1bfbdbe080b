package machine

import "slices"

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

func (m *Machine) thin(mb *member) {
	if len(m.pending) <= mostOfStandby {
		return
	}
	inUse, others := mostOfStandby, mostOfStandby
	if m.claim != nil || m.hurried(mb) {
		if inUse, others = mostOfHolder, mostOfHolder; !m.silent(mb) {
			inUse = mostWhileSlow
		}
	}
	for m.dropOneOf(mb, true, inUse) || m.dropOneOf(mb, false, others) {
	}
}

// dropOneOf cancels a request if there are too many on the connection in use, or on
// the others. It keeps the oldest, which a slow store answers first, and the newest,
// which one that is back does, and leaves the rest evenly spaced.
func (m *Machine) dropOneOf(mb *member, inUse bool, most int) bool {
	group := make([]int, 0, mostWhileSlow+2)
	for i := range m.pending {
		if p := &m.pending[i]; p.member == mb.index && p.op < Watch && (p.conn == mb.link.conn) == inUse {
			group = append(group, i)
		}
	}
	drop, least := -1, Never
	for i := 1; i < len(group)-1 && len(group) > most && m.pending[group[i]].sent < m.now.Mono; i++ {
		if gap := m.pending[group[i+1]].sent - m.pending[group[i-1]].sent; gap <= least {
			drop, least = group[i], gap
		}
	}
	if drop < 0 {
		return false
	}
	p := &m.pending[drop]
	mb.unsure = mb.unsure || p.op == Acquire && p.changes == mb.changes
	m.out.Cancel = append(m.out.Cancel, p.id)
	m.pending = slices.Delete(m.pending, drop, drop+1)
	return true
}

// forgetSurplus makes room for a write, at the cost of the oldest that have ended.
func (m *Machine) forgetSurplus(h *hold) {
	for i := 0; i < len(h.writes) && len(h.writes) >= mostWrites; {
		if slices.ContainsFunc(m.pending, func(p pending) bool { return p.seq == h.writes[i].seq }) {
			i++
		} else {
			h.writes = slices.Delete(h.writes, i, i+1)
		}
	}
}
