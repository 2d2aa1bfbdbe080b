package machine

import (
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// waitingFor is the last wait that was announced.
type waitingFor struct {
	reason safety.Reason
	store  int
	holder string
}

// Wait says what stands between the candidate and its next term.
func (m *Machine) Wait() Wait {
	var wait Wait
	for i := range m.stores {
		s := &m.stores[i]
		at, reason := s.TakeableAt(m.t.Now)
		if s.Held() && m.t.Now < s.TrustedAt() {
			at, reason = s.TrustedAt(), safety.Missing
		}
		if grace := s.follow.GraceUntil(); m.gated && grace > max(at, m.t.Now) && s.Waitable() {
			at, reason = grace, safety.Occupied
		}
		wait.Until = max(wait.Until, at)
		// Stores are renewed in turn. Keeping to the one already named stops the
		// answer from changing with each renewal.
		if reason != safety.Free && (wait.Reason == safety.Free || i == m.waiting.store && wait.Reason != safety.Unread || reason == safety.Unread) {
			wait.Reason, wait.Store = reason, i
		}
	}
	if wait.Reason == safety.Free && m.t.Now < m.contention.standBackUntil {
		wait.Reason, wait.Store = safety.StandingBack, m.contention.stuckOn
	}
	wait.Until = max(wait.Until, m.contention.standBackUntil)
	if wait.Reason != safety.Free && wait.Reason != safety.Unread {
		wait.Length = m.stores[wait.Store].FullWait()
	}
	return wait
}

// WaitingOut reports whether only time stands in the way of a term: the stores answer,
// and no other holder has given a sign of life.
func (m *Machine) WaitingOut() bool {
	return m.firstStore(func(s *store) bool { return s.follow.Stale || s.fault.err != nil || !s.Own() && s.follow.HolderLives() }) == nil
}

func (m *Machine) firstStore(which func(*store) bool) *store {
	for i := range m.stores {
		if which(&m.stores[i]) {
			return &m.stores[i]
		}
	}
	return nil
}

// campaign opens a claim once every store may be taken. A multi-lock doesn't sit on a
// healthy one while another doesn't answer.
func (m *Machine) campaign() {
	wait := m.Wait()
	m.announceWait(wait)
	if m.awaitsRelease() || !m.t.Due(wait.Until) || m.handover.ineligible || m.firstStore(func(s *store) bool { return s.follow.Stale }) != nil {
		m.contention.takeAt = Never
	} else if lead, ours := m.headStart(); ours || m.contention.mayClaim(&m.t, len(m.stores) > 0 && !m.stores[0].Own(), lead) {
		m.contention.takeAt = Never
		m.openClaim()
	}
}

func (m *Machine) announceWait(wait Wait) {
	if wait.Reason == safety.Free || wait.Reason == safety.Unread {
		return
	}
	s := &m.stores[wait.Store]
	now := waitingFor{reason: wait.Reason, store: wait.Store}
	if wait.Reason == safety.Occupied {
		now.holder = s.Seen().Holder
	}
	if now.reason != m.waiting.reason || now.holder != m.waiting.holder {
		m.notifyAbout(s, Notice{Kind: Waiting, Wait: wait})
	}
	m.waiting = now
}
