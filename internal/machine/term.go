package machine

import (
	"cmp"
	"time"

	"github.com/leasehold/leasehold/internal/machine/safety"
)

// releaseTime bounds the wait for releases at the end of a Run.
const releaseTime = 3 * time.Second

func (m *Machine) beginTerm() {
	m.contention, m.waiting, m.settledAt = contention{takeAt: Never}, waitingFor{}, 0
	m.incumbent = true
	m.notifyOfClaim(Notice{Kind: TermBegan})
	// Renewals are paced more urgently for a term than for a claim.
	for i := range m.stores {
		// The wait for a displaced holder has left the maximum in the record.
		s := &m.stores[i]
		s.pace.Urgent = s.pace.Urgent || s.Stretches() && s.Seen().Duration > s.Duration()+2*time.Second
		m.renew(s)
	}
}

func (m *Machine) followTerm() {
	switch c := m.candidate; {
	case c.Leading():
		m.out.Deadline = c.Deadline()
		m.t.WakeAt(m.out.Deadline)
		if m.t.MaxLeaseDuration != 0 && len(m.stores) > 0 && c.Duration() != m.lease {
			m.notify(Notice{Kind: Stretched, Lease: c.Duration(), FormerLease: m.lease})
			m.lease = c.Duration()
		}
	case c.Working() && m.t.Due(m.overrunAt):
		m.out.Exit = ExitOverrun
	}
}

// reviewTenure tells when somebody else may have held the lock since our last term.
func (m *Machine) reviewTenure() {
	if !m.incumbent || m.candidate.Unbroken() || m.candidate.Leading() || m.Phase() == Leaving {
		return
	}
	m.incumbent = false
	culprit := m.firstStore(func(s *store) bool { return !s.Own() || m.t.Now < s.TrustedAt() })
	m.notifyAbout(cmp.Or(culprit, &m.stores[0]), Notice{Kind: Displaced})
	if m.gated {
		if m.exit = cmp.Or(m.exit, ExitLost); m.candidate.Claiming() {
			m.closeClaim()
		}
	}
}

// defends reports whether the lock has to be kept, as work waits behind a gate for it.
func (m *Machine) defends() bool { return m.gated && m.incumbent && m.exit == Running }

func (m *Machine) lapse() {
	// How slow the store is will be known only once it answers.
	if m.stores[m.candidate.Weakest()].pace.Overdue() {
		m.stretch.Need(m.t.Now, m.t.MaxLeaseDuration)
	}
	m.endTerm(safety.Lapsed, m.candidate.Weakest())
	for i := range m.stores {
		m.stores[i].follow.MarkStale(0)
	}
}

// endTerm blames the store culprit, unless that is negative.
func (m *Machine) endTerm(cause safety.Cause, culprit int) {
	notice := Notice{Kind: TermEnded, Cause: cause, Lease: m.Lease()}
	if culprit >= 0 {
		s := &m.stores[culprit]
		notice.Store, notice.Seen, notice.Err = culprit, s.Seen(), s.fault.err
		m.settledAt = m.t.Now + m.stopMargin()
	}
	m.notifyOfClaim(notice)
	m.overrunAt, m.out.Deadline = m.overrunTime(cause), 0
	m.closeClaim()
}

func (m *Machine) stopMargin() time.Duration { return m.t.Stretched(m.Lease()).StopMargin() }

// overrunTime leaves the process a moment to exit before the earliest takeover. Where
// that is too late already, haste would only turn a loss into a restart.
func (m *Machine) overrunTime(cause safety.Cause) time.Duration {
	now, margin := m.t.Now, m.stopMargin()
	if cause == safety.Lapsed && now-margin < m.out.Deadline {
		takeover := min(m.out.Deadline, now) + margin
		return takeover - min(margin/4, (takeover-now)/2)
	}
	return now + max(margin, time.Second)
}

func (m *Machine) shutdown() {
	if m.exit != Running && m.exit != ExitSteppedDown {
		return
	}
	if m.exit = ExitShutdown; m.candidate.Leading() {
		m.notifyOfClaim(Notice{Kind: Draining})
	} else if m.candidate.Claiming() {
		m.closeClaim()
	}
}

func (m *Machine) workReturned() {
	if m.candidate.Leading() {
		if m.endTerm(safety.Finished, -1); !m.handover.draining {
			m.exit = cmp.Or(m.exit, ExitFinished)
		}
	} else if m.once {
		m.exit = cmp.Or(m.exit, ExitLost)
	}
	if m.handover.draining {
		m.steppedDown()
	}
	m.candidate.WorkReturned()
	m.notifyOfClaim(Notice{Kind: ClaimClosed})
}

// leave ends the Run once nothing of ours is left in the stores, or time is up.
func (m *Machine) leave() {
	if m.Phase() != Leaving {
		return
	}
	if m.leaveBy == Never {
		m.leaveBy = m.t.Now + releaseTime
	}
	if m.firstStore(m.mayRelease) != nil && !m.t.Due(m.leaveBy) {
		return
	}
	for i := range m.stores {
		if s := &m.stores[i]; s.ReleasableAt() <= m.t.Now {
			m.notifyAbout(s, Notice{Kind: ReleaseFailed, Err: s.fault.err})
		}
	}
	m.out.Exit, m.out.Requests = m.exit, m.out.Requests[:0]
}

// mayRelease reports whether a store may hold something that can be given back in time.
func (m *Machine) mayRelease(s *store) bool {
	if s.Own() {
		return s.ReleasableAt() < m.leaveBy || s.DistrustedUntil() < m.leaveBy && m.pending.awaits(s, LookBack)
	}
	// A successor that leaves takes its name back, but doesn't wait long for that.
	if m.pending.awaits(s, Nominate) && !m.t.Due(m.leaveBy-releaseTime+m.t.RetryPeriod/4) {
		return true
	}
	// An acquire on a version that has since been replaced can't be applied.
	return s.unsure || m.pending.index(func(p *pending) bool {
		return p.store == s.index && p.op == Acquire && p.basis.Equal(&s.Seen().Record)
	}) >= 0
}
