package group

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

type phase uint8

const (
	idle phase = iota
	running
	// draining work has been cancelled, and still has its term. lost work has none.
	draining
	lost
)

// shard is this replica's part in one shard.
type shard struct {
	// usedToken is a token that the record has to pass before a term begins.
	usedToken uint64
	// at is when the work began, or while idle when it may again.
	at       time.Duration
	phase    phase
	failures uint8
}

// work sums up the shards.
type work struct {
	// working counts those that aren't idle, terms those that have a term, and
	// stopping those that were told to return.
	working, terms, stopping int
	reviewAt                 time.Duration
	// As of the last review, spare is set if a shard is ready to be given away, and stuck if
	// one waits for a new token.
	spare, stuck bool
	// claimID is that of the last listing, and told the shards in the last Rebalanced.
	claimID string
	told    []int
}

// linger lets work that was cancelled together be given away in one write.
func (m *Machine) linger() time.Duration { return min(m.t.RetryPeriod/100, 20*time.Millisecond) }

// reviewShards begins and drains what the table says. It looks at every shard that the
// replica owns, so it runs only when there is reason to.
func (m *Machine) reviewShards() {
	w := &m.work
	if !m.t.Due(w.reviewAt) {
		return
	}
	w.reviewAt, w.spare, w.stuck = never, false, false
	listing := m.listing()
	if listing == nil || m.termsAmong(listing.Shards) != w.terms {
		m.lose(safety.Deposed, TableStore, nil)
		return
	}
	if w.claimID != listing.ClaimID {
		w.claimID = listing.ClaimID
		m.notify(Notice{Kind: Seated, Store: listing.Number})
	}
	surplus := m.surplus(listing)
	for _, number := range surplus {
		m.drain(number)
		w.spare = w.spare || m.shards[number].phase == idle
	}
	if !m.inForce() {
		if m.t.Now < m.view.trustedAt {
			w.reviewAt = m.view.trustedAt
		}
		return
	}
	for _, number := range listing.Shards[:len(listing.Shards)-len(surplus)] {
		switch s := &m.shards[number]; {
		case s.phase != idle:
		case m.t.Now < s.at:
			w.reviewAt = min(w.reviewAt, s.at)
		case m.mayBegin(s):
			s.phase, s.at, s.usedToken = running, m.t.Now, m.view.seen.Token
			w.working, w.terms = w.working+1, w.terms+1
			m.notify(Notice{Kind: ShardBegan, Shard: number, Token: s.usedToken, Store: listing.Number, ClaimID: listing.ClaimID})
		default:
			w.stuck = true
		}
	}
	m.t.WakeAt(w.reviewAt)
	m.tellBalance(listing)
}

func (m *Machine) surplus(listing *Seat) []int {
	if m.leaving {
		return listing.Shards
	}
	return listing.surplus()
}

func (m *Machine) termsAmong(shards []int) (terms int) {
	for _, number := range shards {
		if p := m.shards[number].phase; p == running || p == draining {
			terms++
		}
	}
	return terms
}

func (m *Machine) tellBalance(listing *Seat) {
	told, owned := m.work.told, listing.Shards
	if m.leaving || len(owned) != listing.Share || slices.Equal(told, owned) {
		return
	}
	kept := 0
	for _, number := range owned {
		if _, found := slices.BinarySearch(told, number); found {
			kept++
		}
	}
	m.work.told = owned
	m.notify(Notice{Kind: Rebalanced, Owned: len(owned), Gained: len(owned) - kept, Given: len(told) - kept, Replicas: m.view.table.staying()})
}

func (m *Machine) drain(number int) {
	if s := &m.shards[number]; s.phase == running {
		s.phase = draining
		m.work.stopping++
		m.notify(Notice{Kind: ShardDraining, Shard: number})
	}
}

func (m *Machine) drainAll() {
	for number := range m.shards {
		m.drain(number)
	}
	m.work.reviewAt = m.t.Now + m.linger()
}

func (m *Machine) workReturned(number int) {
	s, w := &m.shards[number], &m.work
	ended := Notice{Kind: ShardEnded, Shard: number, Cause: safety.Finished}
	switch s.phase {
	case idle:
		return
	case running:
		ended.RetryIn = m.backOff(s)
		w.terms--
		m.notify(ended)
	case draining:
		w.terms, w.stopping = w.terms-1, w.stopping-1
		m.notify(ended)
	case lost:
		w.stopping--
	}
	s.phase, s.at, w.working = idle, m.t.Now+ended.RetryIn, w.working-1
	if w.reviewAt = min(w.reviewAt, m.t.Now+m.linger()); w.stopping == 0 && ended.RetryIn == 0 {
		w.reviewAt = 0
	}
}

// backOff doubles the pause for work that keeps returning early. Each new start needs a write
// for its token, so the pauses of all shards end on the same beat.
func (m *Machine) backOff(s *shard) time.Duration {
	const mostDoublings = 5
	if m.t.Now-s.at > m.t.LeaseDuration {
		s.failures = 0
	}
	beat := m.t.RetryPeriod
	pause := beat<<s.failures - m.t.Now%beat
	s.failures = min(s.failures+1, mostDoublings)
	return pause
}

func (m *Machine) lapse() {
	if m.view.deadline < m.seat.deadline {
		m.lose(safety.Lapsed, TableStore, m.record.err())
	} else {
		m.lose(safety.Lapsed, m.seat.store, m.seat.Store(0).Err)
	}
}

// lose ends every term, and the seat's with them. Its election then watches for work that
// overruns, and makes a new claim once all has returned.
func (m *Machine) lose(cause safety.Cause, culprit int, err error) {
	w := &m.work
	if w.terms == 0 {
		return
	}
	m.notify(Notice{Kind: Lost, Ended: w.terms, Cause: cause, Store: culprit, Err: err})
	for number := range m.shards {
		if s := &m.shards[number]; s.phase == running || s.phase == draining {
			s.phase = lost
			m.notify(Notice{Kind: ShardEnded, Shard: number, Cause: cause, Store: culprit, Err: err})
		}
	}
	w.terms, w.stopping, w.told = 0, w.working, nil
	if m.seat.deadline != 0 {
		m.step(m.seat, machine.Event{Kind: machine.Expired})
	}
}
