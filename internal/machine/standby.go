package machine

import (
	"math"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// takeableAt says from when a member may be taken, if it stays as it was last
// seen, and why not sooner (rules 8, 10 and 11).
func (m *Machine) takeableAt(mb *member) (time.Duration, Reason) {
	seen := mb.seen
	at, reason := time.Duration(0), Free
	switch {
	case seen == nil:
		return Never, Unread
	case mb.floor == math.MaxUint64:
		return Never, TokensSpent
	case mb.own || mb.proof == Dead:
		// No work runs under this holder: nobody campaigns while their own does.
	case seen.Alive:
		return Never, Occupied
	case seen.State == driver.Absent || seen.State == driver.Released:
	case seen.State == driver.Held:
		at, reason = mb.unchangedSince+m.fullWait(seen), Occupied
	default:
		at, reason = mb.unchangedSince+m.fullWait(seen), Unclear
	}
	// A missing record is claimed at once, as the wait counts only from then (rule 12).
	if mb.trustedAt() > at && seen.State != driver.Absent && !mb.own {
		at, reason = mb.trustedAt(), Distrusted
	}
	if at <= m.now.Mono {
		return 0, Free
	}
	return at, reason
}

// waitingFor is the last wait that was announced.
type waitingFor struct {
	reason Reason
	member int
	holder string
}

// Wait says what stands between a standby and its next claim.
func (m *Machine) Wait() Wait {
	var wait Wait
	for i := range m.members {
		mb := &m.members[i]
		at, reason := m.takeableAt(mb)
		if mb.hold.held && m.now.Mono < mb.trustedAt() {
			at, reason = mb.trustedAt(), Missing
		}
		wait.Until = max(wait.Until, at)
		// Members are renewed in turn. Keeping to the one already named stops the
		// answer from changing with each renewal.
		if reason != Free && (wait.Reason == Free || i == m.waiting.member && wait.Reason != Unread || reason == Unread) {
			wait.Reason, wait.Member = reason, i
		}
	}
	if wait.Reason == Free && m.now.Mono < m.manners.standBackUntil {
		wait.Reason, wait.Member = StandingBack, m.manners.stuckOn
	}
	wait.Until = max(wait.Until, m.manners.standBackUntil)
	if wait.Reason != Free && wait.Reason != Unread {
		wait.Length = m.fullWait(m.members[wait.Member].seen)
	}
	return wait
}

// WaitingOut reports whether only time stands in the way of a term: the stores answer,
// and no other holder has given a sign of life.
func (m *Machine) WaitingOut() bool {
	for i := range m.members {
		mb := &m.members[i]
		if mb.stale || mb.fault.err != nil || !mb.own && (mb.seen.Alive || mb.lives && mb.seen.State == driver.Held) {
			return false
		}
	}
	return true
}

// campaign opens a claim once every member may be taken.
func (m *Machine) campaign() {
	wait := m.Wait()
	m.announceWait(wait)
	if !m.due(wait.Until) || m.anyStale() {
		m.manners.takeAt = Never
		return
	}
	if m.manners.takeAt == Never {
		m.manners.takeAt = m.now.Mono + m.holdBack()
	}
	if m.due(m.manners.takeAt) {
		m.manners.takeAt = Never
		m.openClaim()
	}
}

// anyStale keeps a multi-lock from sitting on a healthy member while another
// doesn't answer.
func (m *Machine) anyStale() bool {
	for i := range m.members {
		if m.members[i].stale {
			return true
		}
	}
	return false
}

func (m *Machine) announceWait(wait Wait) {
	if wait.Reason == Free || wait.Reason == Unread {
		return
	}
	mb := &m.members[wait.Member]
	now := waitingFor{wait.Reason, wait.Member, mb.seen.Holder}
	if wait.Reason != Occupied {
		now.holder = ""
	}
	if now.reason != m.waiting.reason || now.holder != m.waiting.holder {
		m.notifyAbout(mb, Notice{Kind: Waiting, Wait: wait})
	}
	m.waiting = now
}
