package machine

import "time"

// term is the latest term and its work, which may outlive it.
type term struct {
	valid, working bool
	claimID        string
	token          uint64
	overrunAt      time.Duration
	// settledAt is a stop margin after the term was lost.
	settledAt time.Duration
}

// releaseTime bounds the wait for releases at the end of a Run.
const releaseTime = 3 * time.Second

func (m *Machine) beginTerm() {
	m.term = term{valid: true, working: true, claimID: m.claim.id, token: m.claim.Token}
	m.manners, m.waiting = manners{takeAt: Never}, waitingFor{}
	m.notify(Notice{Kind: TermBegan, ClaimID: m.claim.id, Token: m.claim.Token})
	// Renewals are paced more urgently for a term than for a claim.
	for i := range m.members {
		m.renew(&m.members[i])
	}
}

// followTerm publishes the deadline, which is that of the weakest member.
func (m *Machine) followTerm() {
	switch {
	case m.term.valid:
		m.out.Deadline = Never
		if mb := m.weakest(); mb != nil {
			m.out.Deadline = m.deadlineOf(mb)
		}
		m.wakeAt(m.out.Deadline)
	case m.term.working && m.due(m.term.overrunAt):
		m.out.Exit = ExitOverrun
	}
}

// weakest is the member whose newest confirmed write is the oldest.
func (m *Machine) weakest() *member {
	var weakest *member
	for i := range m.members {
		if mb := &m.members[i]; weakest == nil || mb.hold.confirmed < weakest.hold.confirmed {
			weakest = mb
		}
	}
	return weakest
}

func (m *Machine) lapse() {
	m.endTerm(Lapsed, m.weakest())
	for i := range m.members {
		m.doubt(&m.members[i], 0)
	}
}

// endTerm blames culprit, which may be nil.
func (m *Machine) endTerm(cause Cause, culprit *member) {
	notice := Notice{Kind: TermEnded, ClaimID: m.term.claimID, Token: m.term.token, Cause: cause}
	if culprit != nil {
		notice.Member, notice.Seen, notice.Err = culprit.index, culprit.seen, culprit.fault.err
	}
	m.notify(notice)
	m.term.overrunAt = m.overrunTime(cause)
	if cause != Finished {
		m.term.settledAt = m.now.Mono + m.cfg.StopMargin()
	}
	m.term.valid, m.out.Deadline = false, 0
	m.dropClaim()
}

// overrunTime leaves the process a moment to exit before the earliest takeover. Where
// that is too late already, haste would only turn a loss into a restart.
func (m *Machine) overrunTime(cause Cause) time.Duration {
	now, margin := m.now.Mono, m.cfg.StopMargin()
	if cause == Lapsed && now-margin < m.out.Deadline {
		takeover := min(m.out.Deadline, now) + margin
		return takeover - min(margin/4, (takeover-now)/2)
	}
	return now + max(margin, time.Second)
}

func (m *Machine) shutdown() {
	if m.exit != Running {
		return
	}
	m.exit = ExitShutdown
	if m.term.valid {
		m.notify(Notice{Kind: Draining, Token: m.term.token})
	} else if m.claim != nil {
		m.dropClaim()
	}
}

func (m *Machine) workReturned() {
	exit := Running
	if m.term.valid {
		m.endTerm(Finished, nil)
		exit = ExitFinished
	} else if m.cfg.Once {
		exit = ExitLost
	}
	if m.exit == Running {
		m.exit = exit
	}
	m.term.working = false
	m.notify(Notice{Kind: ClaimClosed, ClaimID: m.term.claimID})
}

// leave ends the Run once nothing of ours is left in the stores, or time is up.
func (m *Machine) leave() {
	if m.exit == Running || m.term.working {
		return
	}
	if m.leaveBy == Never {
		m.leaveBy = m.now.Mono + releaseTime
	}
	for i := range m.members {
		if mb := &m.members[i]; m.mayHold(mb) && !m.due(m.leaveBy) {
			return
		}
	}
	for i := range m.members {
		if mb := &m.members[i]; mb.own && m.now.Mono >= mb.trustedAt() {
			m.notifyAbout(mb, Notice{Kind: ReleaseFailed, Err: mb.fault.err})
		}
	}
	m.out.Exit, m.out.Requests = m.exit, m.out.Requests[:0]
}

func (m *Machine) mayHold(mb *member) bool {
	if mb.own {
		// It can't be released in time, unless the store vouches for it.
		return mb.trustedAt() < m.leaveBy || mb.distrustUntil < m.leaveBy && m.awaits(mb, LookBack)
	}
	if mb.unsure {
		return true
	}
	// An acquire on a version that has since been replaced can't be applied.
	for i := range m.pending {
		if p := &m.pending[i]; p.member == mb.index && p.op == Acquire && p.basis.Equal(&mb.seen.Record) {
			return true
		}
	}
	return false
}
