package machine

import (
	"errors"
	"hash/crc32"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/pace"
)

// turns is the number of terms after which a candidate offers itself again as the next holder.
// Nobody knows how many candidates there are, but this way a crowd always has a successor
// and doesn't race for the lock, and a small election seldom pays the write.
const turns = 64

// Turn is the first count of transitions at which identity does that.
func Turn(identity string) int64 { return int64(crc32.ChecksumIEEE([]byte(identity)) % turns) }

// nomination is a standby's side of rule 15, in one store.
type nomination struct {
	// token and writer are those of the term and the request that were last seen, since then.
	token, writer uint64
	since         time.Duration
	// witnessed is set if the request was seen to appear. An older one may be from
	// somebody who has long stopped waiting.
	witnessed bool
	// delay keeps those who could all answer from doing so at once. It is Never until drawn.
	delay time.Duration

	last     pace.Attempt
	failures int
	// off is set if the store keeps no requests, and told once a failure has been reported.
	off, told bool
}

// maxNominations is how often a request may fail before it waits for a new reason.
const maxNominations = 4

// noteRequest follows an observation that is believed. prev is the one before, of lastSight.
func (m *Machine) noteRequest(s *store, prev *driver.Observation, lastSight time.Duration) {
	n, seen, first := &s.nomination, s.Seen(), prev == nil
	var writer uint64
	r := RequestIn(seen)
	if r != nil {
		writer = r.Writer
	}
	if !first && writer == n.writer && seen.Token == n.token {
		return
	}
	n.token, n.writer, n.since, n.delay, n.failures = seen.Token, writer, m.t.Now, Never, 0
	n.witnessed = !first && m.t.Now-lastSight <= m.t.LeaseDuration
	switch asked := r != nil && r.Stage == driver.Outranks && r.Priority > m.card.Priority; {
	case asked && Yields(seen):
		m.handover.outrankedAt, m.handover.outrankedAfter = m.t.Now, m.settleOf(seen)
	// One that polls may see only the release, or only the new holder.
	case Yields(prev) && (asked || Yields(seen) && seen.Card.Priority > max(prev.Card.Priority, m.card.Priority)):
		m.handover.outrankedAt, m.handover.outrankedAfter = m.t.Now, m.settleOf(prev)
	}
}

func (m *Machine) settleOf(seen *driver.Observation) time.Duration {
	return min(seen.Card.Settle, longestSettle*m.t.LeaseDuration)
}

func (m *Machine) isOurs(r *driver.Request) bool { return r != nil && r.Writer == m.writer }

// reviewHealth notes since when this candidate has followed the election without a break.
// Whether it can write shows when it stores its request.
func (m *Machine) reviewHealth() {
	// A claim is no break: one that polls slowly makes some that only find the holder alive.
	switch phase := m.Phase(); {
	case phase != Standby && phase != Claiming || m.handover.ineligible || m.t.Now < m.contention.standBackUntil ||
		m.firstStore(func(s *store) bool { return s.Seen() == nil || s.follow.Troubled() }) != nil:
		m.healthySince = Never
	case m.healthySince == Never:
		m.healthySince = m.t.Now
	}
}

// nominate names this candidate as the successor, or takes that back.
func (m *Machine) nominate(s *store) {
	n, seen := &s.nomination, s.Seen()
	if m.writer == 0 || n.off || !Yields(seen) || s.Own() || s.follow.Stale || n.failures >= maxNominations {
		return
	}
	var r *driver.Request
	if m.exit == Running && !m.handover.ineligible {
		stage := m.stageDue(s)
		if stage == "" {
			return
		}
		r = &driver.Request{Token: seen.Token, Stage: stage, Successor: m.identity, Writer: m.writer}
		if stage == driver.Outranks {
			r.Priority = m.card.Priority
		}
	} else if !m.isOurs(RequestIn(seen)) {
		return
	}
	if m.pending.awaits(s, Nominate) || !m.dueAgain(s, &n.last) {
		return
	}
	m.emit(s, Request{Op: Nominate, Conn: s.link.Conn(), Basis: seen, Nomination: r}, s.Ask(m.t.Now))
}

// stageDue is what to ask of the holder now, if anything.
func (m *Machine) stageDue(s *store) driver.Stage {
	n, seen, r := &s.nomination, s.Seen(), RequestIn(s.Seen())
	if m.healthySince == Never || m.candidate.Claiming() {
		return ""
	}
	freeAt := time.Duration(0)
	switch {
	case r == nil || r.Stage == driver.Next:
	case r.Stage == driver.Asked:
		freeAt = n.since + m.t.LeaseDuration
		if n.witnessed && m.t.Now < freeAt && (r.Successor == m.identity || r.Successor == "" && m.delayed(n, m.t.RetryPeriod/2)) {
			return driver.Ready
		}
	case r.Stage == driver.Ready || r.Priority >= m.card.Priority:
		return ""
	}
	switch {
	case m.requestStore() != s:
	case m.card.Priority > seen.Card.Priority: // bug:equals-outrank
		// Each holder gets a lease to itself, however many are above it.
		if m.t.Due(max(freeAt, m.healthySince+m.settleOf(seen), s.HolderSince()+m.t.LeaseDuration)) {
			return driver.Outranks // bug:priority-never-asks
		}
	case r == nil && seen.Transitions%turns == m.turn && s.follow.Watch.Live() && m.delayed(n, m.t.RetryPeriod/4):
		return driver.Next
	}
	return ""
}

// requestStore is the first that has the newest holder which isn't quiet. Another may have
// a dead one still, or a partial claim that came later.
func (m *Machine) requestStore() (newest *store) {
	for i := range m.stores {
		s := &m.stores[i]
		if Yields(s.Seen()) && m.t.Now < m.Pulse(i).QuietAt && (newest == nil || s.Seen().Token > newest.Seen().Token) {
			newest = s
		}
	}
	return newest
}

func (m *Machine) delayed(n *nomination, spread time.Duration) bool {
	if n.delay == Never {
		n.delay = crowdDelay(&m.t, spread)
	}
	return m.t.Due(n.since + n.delay)
}

// nominated takes the end of a request. Its failure says nothing about the election's own.
func (m *Machine) nominated(s *store, p *pending, event *Event) {
	n := &s.nomination
	switch err := event.Err; {
	case err == nil:
		m.succeeded(s, p, event.Seen)
		return
	case errors.Is(err, driver.ErrConflict):
		m.conflicted(s, p)
	case !n.told:
		n.off, n.told = errors.Is(err, errors.ErrUnsupported), true
		m.notifyAbout(s, Notice{Kind: NominationFailed, Err: err})
	}
	// A candidate that can't get a write in would make a poor leader, so it settles anew.
	if n.failures++; n.failures == maxNominations && m.card.Priority > s.Seen().Card.Priority && m.exit == Running {
		n.failures, n.witnessed, m.healthySince = 0, false, Never
	}
}

// headStart is how long a lock that has come free is left to its successor. It is zero
// if there is none, or if that is this candidate.
func (m *Machine) headStart() (lead time.Duration, ours bool) {
	for i := 0; i < len(m.stores) && m.writer != 0; i++ {
		s := &m.stores[i]
		switch r := RequestIn(s.Seen()); {
		case m.isOurs(r):
			return 0, true
		case Demands(r):
			lead = max(lead, m.t.RetryPeriod/2+min(2*s.link.Latest, m.t.Window))
		case r != nil && r.Stage == driver.Next:
			lead = max(lead, m.t.RetryPeriod/8)
		}
	}
	return lead, false
}

// nextLook has a successor without a watch find the release within its head start.
func (m *Machine) nextLook(s *store) time.Duration {
	awaited := func(s *store) bool { r := RequestIn(s.Seen()); return m.isOurs(r) && Demands(r) }
	if s.follow.Watch.Live() || s.follow.SeenAt() < s.follow.LastRead() || m.firstStore(awaited) == nil {
		return Never
	}
	return s.follow.LastRead() + m.t.RetryPeriod/4
}
