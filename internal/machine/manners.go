package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// manners keeps candidates out of each other's way. None of it bears on safety.
type manners struct {
	// spread bounds the random delay before a claim, and grows with lost races.
	// It is as of lostAt, and fades from then on.
	spread, lostAt time.Duration
	// takeAt is the end of the delay that is running, or Never.
	takeAt time.Duration

	standBackUntil time.Duration
	// stuckOn is the member that the last fruitless claim failed on.
	stuckOn int
	// yielding leaves a free lock free for long enough that a polling candidate
	// finds it. Otherwise several of us, all stuck on the same second member,
	// would pass the first among ourselves for ever.
	yielding bool
}

func (m *Machine) holdBack() time.Duration {
	var delay time.Duration
	if len(m.members) > 0 && !m.members[0].own {
		// The later of two draws: of a crowd, few then start before news of the first.
		delay = max(m.jitter(m.spread()), m.jitter(m.spread()))
	}
	if m.manners.yielding {
		delay += m.slowestPoll()
	}
	return delay
}

// slowestPoll is a little over client-go's longest pause between two reads.
func (m *Machine) slowestPoll() time.Duration { return m.cfg.RetryPeriod * 5 / 2 }

// lostRace widens the delay by how long the losing write queued behind others.
// That is next to nothing among three candidates, and long among a thousand.
func (m *Machine) lostRace(queued time.Duration) {
	m.manners.spread, m.manners.lostAt = min(2*m.spread()+4*queued, m.cfg.RetryPeriod), m.now.Mono
}

// beaten reports whether an acquire has lost its race and is still queued. Once it is
// withdrawn the store can drop it, instead of serving a crowd's ahead of the winner's writes.
func (m *Machine) beaten(acquire *pending) bool {
	mb := &m.members[acquire.member]
	lost := m.claim == nil && !mb.own && mb.seen.State == driver.Held && mb.seen.Holder != acquire.basis.Holder
	return lost && m.due(acquire.sent+mb.link.fastest+m.cfg.RetryPeriod/8)
}

// spreadHalfLife outlasts a step of a crowd's rollout. A small election that met
// one slow moment must not hold back for ever.
const spreadHalfLife = 2 * time.Minute

func (m *Machine) spread() time.Duration {
	return m.manners.spread >> ((m.now.Mono - m.manners.lostAt) / spreadHalfLife)
}

// standBack follows a claim that held something and couldn't become a term
// (rule 7). It lasts until others could take over even if the release fails.
func (m *Machine) standBack(stuckOn *member) {
	m.manners.standBackUntil = m.now.Mono + m.cfg.LeaseDuration + m.jitter(m.cfg.RetryPeriod)
	m.manners.stuckOn, m.manners.yielding = stuckOn.index, true
}

// stepAside follows a partial claim that ran into somebody else's. If that one is
// partial too, whoever draws the shorter pause wins the next round.
func (m *Machine) stepAside(stuckOn *member) {
	round := m.now.Mono - m.claim.opened
	m.manners.standBackUntil = m.now.Mono + m.jitter(min(m.cfg.RetryPeriod/2+4*round, m.cfg.LeaseDuration))
	m.manners.stuckOn = stuckOn.index
}

// forgiveIfSettled ends the standing back once another candidate holds the whole
// lock, so that the next handover is instant again.
func (m *Machine) forgiveIfSettled() {
	first := &m.members[0]
	if first.seen == nil || first.seen.Holder == "" || first.own {
		return
	}
	for i := range m.members {
		if seen := m.members[i].seen; seen == nil || seen.Holder != first.seen.Holder {
			return
		}
	}
	m.manners.standBackUntil, m.manners.yielding = 0, false
}
