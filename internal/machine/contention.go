package machine

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine/tick"
)

// contention keeps candidates out of each other's way.
type contention struct {
	// lastSpread bounds the random delay before a claim, and grows with lost races.
	// It is as of lostAt, and fades from then on.
	lastSpread, lostAt time.Duration
	// takeAt is the end of the delay that is running, or Never.
	takeAt time.Duration

	standBackUntil time.Duration
	// stuckOn is the store that the last fruitless claim failed on.
	stuckOn int
	// yielding leaves a free lock free for long enough that a polling candidate
	// finds it. Otherwise several of us, all stuck on the same second store,
	// would pass the first among ourselves for ever.
	yielding bool
}

// spreadHalfLife outlasts a step of a crowd's rollout. A small election that met
// one slow moment must not hold back for ever.
const spreadHalfLife = 2 * time.Minute

func (c *contention) spread(t *tick.Tick) time.Duration {
	return c.lastSpread >> ((t.Now - c.lostAt) / spreadHalfLife)
}

// mayClaim follows a lock that is free, and reports whether the delay is over.
func (c *contention) mayClaim(t *tick.Tick, contested bool, headStart time.Duration) bool {
	if c.takeAt == Never {
		if c.takeAt = t.Now; contested {
			c.takeAt += headStart + crowdDelay(t, c.spread(t))
		}
		if c.yielding {
			// A little over client-go's longest pause between two reads.
			c.takeAt += t.RetryPeriod * 5 / 2
		}
	}
	return t.Due(c.takeAt)
}

// crowdDelay is the later of two draws: of a crowd, few then start before news of the first.
func crowdDelay(t *tick.Tick, spread time.Duration) time.Duration {
	return max(t.Jitter(spread), t.Jitter(spread))
}

// lostRace widens the delay by how long the losing write queued behind others.
// That is next to nothing among three candidates, and long among a thousand.
func (c *contention) lostRace(t *tick.Tick, queued time.Duration) {
	c.lastSpread, c.lostAt = min(2*c.spread(t)+4*queued, t.RetryPeriod), t.Now
}

// standBack follows a claim that held something and couldn't become a term
// (rule 7). It lasts until others could take over even if the release fails.
func (c *contention) standBack(t *tick.Tick, stuckOn int) {
	c.standBackUntil, c.stuckOn, c.yielding = t.Now+t.LeaseDuration+t.Jitter(t.RetryPeriod), stuckOn, true
}

// stepAside follows a partial claim that ran into somebody else's after round. If that
// one is partial too, whoever draws the shorter pause wins the next round.
func (c *contention) stepAside(t *tick.Tick, stuckOn int, round time.Duration) {
	c.standBackUntil, c.stuckOn = t.Now+t.Jitter(min(t.RetryPeriod/2+4*round, t.LeaseDuration)), stuckOn
}

// resetBackoffIfSettled ends the standing back once another candidate holds the whole
// lock, so that the next handover is instant again.
func (m *Machine) resetBackoffIfSettled() {
	first := m.stores[0].Seen()
	if first == nil || first.Holder == "" || m.stores[0].Own() {
		return
	}
	for i := range m.stores {
		if seen := m.stores[i].Seen(); seen == nil || seen.Holder != first.Holder {
			return
		}
	}
	m.contention.standBackUntil, m.contention.yielding = 0, false
}
