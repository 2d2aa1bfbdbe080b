package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Memory is what a candidate must not forget between two Runs. Its zero value is
// that of a newcomer.
type Memory struct {
	lastToken uint64
	members   []remembered
}

type remembered struct {
	seen                       *driver.Observation
	floor                      uint64
	distrustUntil, distrustFor time.Duration
}

// Memory returns what the next Run has to start from.
func (m *Machine) Memory() Memory {
	memory := Memory{lastToken: m.lastToken, members: make([]remembered, len(m.members))}
	for i := range m.members {
		mb := &m.members[i]
		memory.members[i] = remembered{mb.lastKnown(), mb.floor, mb.trustedAt(), mb.distrustFor}
	}
	return memory
}

func (m *Machine) recall(memory Memory) {
	m.lastToken = memory.lastToken
	for i, was := range memory.members {
		mb := &m.members[i]
		mb.before, mb.floor, mb.distrustUntil, mb.distrustFor = was.seen, was.floor, was.distrustUntil, was.distrustFor
	}
}
