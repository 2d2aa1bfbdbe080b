package machine

import (
	"time"

	"github.com/leasehold/leasehold/internal/machine/pace"
)

// maxPartialFailures is how often an acquire may fail while earlier stores are
// kept from others.
const maxPartialFailures = 4

func (m *Machine) openClaim() {
	if !m.candidate.Open(m.wall) {
		return
	}
	if m.claimOpened = m.t.Now; m.writer != 0 {
		m.card.Settle = m.settle()
	}
	for i := range m.stores {
		s := &m.stores[i]
		s.pace, s.stamps, s.failures, s.refused = pace.New(&m.t, s.View, &s.overlap), stamps{}, 0, false
	}
	m.notifyOfClaim(Notice{Kind: ClaimOpened})
}

func (m *Machine) notifyOfClaim(n Notice) {
	claim := m.candidate.Claim()
	n.ClaimID, n.Token = claim.Holder[len(m.identity)+1:], claim.Token
	m.notify(n)
}

// closeClaim stops all writes of the claim. What it still holds is given back, or
// taken by the next claim, once no work runs.
func (m *Machine) closeClaim() {
	if m.candidate.Close(); !m.candidate.Working() {
		m.notifyOfClaim(Notice{Kind: ClaimClosed})
	}
}

// reviewClaim ends a claim that has been lost or is getting nowhere.
func (m *Machine) reviewClaim() {
	c := m.candidate
	switch lost, cause := c.Lost(); {
	case lost >= 0 && c.Leading():
		m.endTerm(cause, lost)
	case lost >= 0:
		m.closeClaim()
	case c.Claiming() && !c.Leading() && m.fruitless():
		m.closeClaim()
		m.resetBackoffIfSettled()
	}
}

// fruitless reports whether to give the claim up, and then has the next one wait its
// turn. A claim that holds nothing keeps nobody out, so the next may follow at once.
func (m *Machine) fruitless() bool {
	next := m.nextToAcquire()
	holdsAny := (next == nil || next.index > 0) && !m.defends()
	switch {
	case m.candidate.Outbid():
	case next != nil && !next.MayAcquire(m.t.Now):
		if holdsAny {
			m.contention.stepAside(&m.t, next.index, m.t.Now-m.claimOpened)
		}
	case holdsAny && next != nil && (next.refused || next.failures >= maxPartialFailures):
		m.contention.standBack(&m.t, next.index)
	case m.t.Due(m.giveUpAt()):
		if holdsAny {
			m.contention.standBack(&m.t, m.candidate.Weakest())
		}
	default:
		return false
	}
	return true
}

func (m *Machine) giveUpAt() time.Duration {
	at := m.claimOpened + 2*m.t.Lease
	if m.nextToAcquire() == nil {
		for i := range m.stores {
			at = max(at, m.stores[i].TrustedAt()+m.t.Lease)
		}
	}
	return at
}

func (m *Machine) nextToAcquire() *store {
	return m.firstStore(func(s *store) bool { return !s.Held() })
}

// pursueClaim renews the stores that are held and acquires the next.
func (m *Machine) pursueClaim() {
	for i := range m.stores {
		s := &m.stores[i]
		if !s.Held() {
			if !s.follow.Stale && m.dueAgain(s, &s.pace.LastExact) {
				m.sendWrite(s, Acquire, false)
			}
			// The order keeps rivals from holding a part each, which what is ours already can't be.
			if s.Own() {
				continue
			}
			break
		}
		m.renew(s)
	}
	if m.candidate.Leading() {
		return
	}
	if m.firstStore(m.holdsUpWork) == nil && m.candidate.Begin(m.t.Now) {
		m.beginTerm()
	} else {
		m.t.WakeAt(m.giveUpAt())
	}
}

// giveBack releases a store that a finished claim of this Run still holds.
func (m *Machine) giveBack(s *store) {
	at := s.ReleasableAt()
	if at == Never || m.defends() || s.follow.Stale && m.exit == Running {
		return
	}
	// A sidecar's work returns at once, but the application that asks it needs its margin.
	if m.exit == Running {
		at = max(at, m.settledAt)
	}
	if m.t.Due(at) && m.dueAgain(s, &s.lastRelease) {
		m.sendWrite(s, Release, m.needsOverlap(s))
	}
}
