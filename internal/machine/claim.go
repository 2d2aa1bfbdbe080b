package machine

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// claim is one attempt to lead (rule 5).
type claim struct {
	driver.Claim
	id     string
	opened time.Duration
}

// hold is the current claim's progress on one member.
type hold struct {
	// held is set once the member was seen to name the claim.
	held bool
	// writes are those sent after the newest confirmed one, oldest first.
	writes []sentWrite
	// confirmed is the send time of the newest confirmed write.
	confirmed, lastSent time.Duration
	pace
	// lastExact is the newest write that depended on the exact version.
	lastExact attempt
	// urgent is set if the next renewal has news for others.
	urgent bool
	// conflicted is set if a renewal was refused, and no later one is likely to do better.
	conflicted bool
	// failures counts acquires that failed, and refused is set if another try
	// would fail as well.
	failures int
	refused  bool
}

// attempt remembers a write that is worth making again on a newer basis.
type attempt struct {
	sent, retryAt time.Duration
	basis         *driver.Observation
}

// outdated reports whether the store has moved on from the attempt's basis.
func (a *attempt) outdated(mb *member) bool {
	return a.basis == nil || a.basis.Revision != mb.seen.Revision
}

// maxPartialFailures is how often an acquire may fail while earlier members are
// kept from others.
const maxPartialFailures = 4

func (m *Machine) openClaim() {
	// Rule 6. The clock carries tokens across a store that lost its record.
	token := max(m.lastToken+1, uint64(max(m.now.Wall.UnixMicro(), 0)))
	for i := range m.members {
		mb := &m.members[i]
		token = max(token, mb.floor+1)
		mb.hold = hold{writes: mb.hold.writes[:0], confirmed: longAgo, lastSent: longAgo, lastExact: attempt{sent: longAgo}}
		mb.stamps = stamps{}
	}
	m.lastToken = token
	m.claims++
	holder := fmt.Sprintf("%s%02x", m.holderPrefix, m.claims)
	m.claim = &claim{
		Claim: driver.Claim{
			Holder: holder, Token: token, Acquired: m.now.Wall,
			Duration: m.cfg.LeaseDuration, Period: m.cfg.RetryPeriod,
		},
		id:     holder[len(m.cfg.Identity)+1:],
		opened: m.now.Mono,
	}
	m.notify(Notice{Kind: ClaimOpened, ClaimID: m.claim.id})
}

// dropClaim stops all writes of the claim. What it still holds is given back, or
// taken by the next claim, once no work runs.
func (m *Machine) dropClaim() {
	if !m.term.working {
		m.notify(Notice{Kind: ClaimClosed, ClaimID: m.claim.id})
	}
	m.claim = nil
	for i := range m.members {
		m.members[i].hold.held = false
	}
}

// checkClaim ends a claim that has been lost or is getting nowhere.
func (m *Machine) checkClaim() {
	if m.claim == nil {
		return
	}
	for i := range m.members {
		if mb := &m.members[i]; mb.hold.held && mb.seen.Holder != m.claim.Holder {
			if m.term.valid {
				m.endTerm(m.lossCause(mb.seen), mb)
			} else {
				m.dropClaim()
			}
			return
		}
	}
	if m.term.valid {
		return
	}

	next := m.nextToAcquire()
	holdsAny := next == nil || next.index > 0
	switch {
	case m.outbid():
	case next != nil && !m.stillTakeable(next):
		if holdsAny {
			m.stepAside(next)
		}
	case holdsAny && next != nil && (next.hold.refused || next.hold.failures >= maxPartialFailures):
		m.standBack(next)
	case m.due(m.giveUpAt()):
		// A claim that holds nothing keeps nobody out, so the next may follow at once.
		if holdsAny {
			m.standBack(m.weakest())
		}
	default:
		return
	}
	m.dropClaim()
	m.forgiveIfSettled()
}

// outbid reports whether a greater token has come to light on a member that is held.
func (m *Machine) outbid() bool {
	for i := range m.members {
		if mb := &m.members[i]; mb.hold.held && mb.floor > m.claim.Token {
			return true
		}
	}
	return false
}

func (m *Machine) giveUpAt() time.Duration {
	at := m.claim.opened + 2*m.cfg.LeaseDuration
	if m.nextToAcquire() == nil {
		for i := range m.members {
			at = max(at, m.members[i].trustedAt()+m.cfg.LeaseDuration)
		}
	}
	return at
}

func (m *Machine) lossCause(seen *driver.Observation) Cause {
	switch {
	case seen.State == driver.Absent:
		return Deleted
	case (seen.Native || seen.State == driver.Released) && seen.Token < m.claim.Token:
		return Rewound
	case seen.State == driver.Held:
		return Deposed
	default:
		return Overwritten
	}
}

func (m *Machine) nextToAcquire() *member {
	for i := range m.members {
		if !m.members[i].hold.held {
			return &m.members[i]
		}
	}
	return nil
}

// stillTakeable also fails if a whole term came and went since the token was
// chosen, which would then be too low.
func (m *Machine) stillTakeable(mb *member) bool {
	_, reason := m.takeableAt(mb)
	return reason == Free && mb.floor < m.claim.Token
}

// pursueClaim renews the members that are held and acquires the next.
func (m *Machine) pursueClaim() {
	for i := range m.members {
		mb := &m.members[i]
		if !mb.hold.held {
			m.acquire(mb)
			break
		}
		m.renew(mb)
	}
	if m.term.valid {
		return
	}
	if m.readyToWork() {
		m.beginTerm()
	} else {
		m.wakeAt(m.giveUpAt())
	}
}

// acquire sends the claim, and sends it again until the outcome is known. All
// copies depend on a version, so at most one is applied.
func (m *Machine) acquire(mb *member) {
	if !mb.stale && m.dueAgain(mb, &mb.hold.lastExact) {
		m.sendWrite(mb, Acquire, &m.claim.Claim, false)
	}
}

// dueAgain reports whether to repeat a write that needs an exact version: at once
// on a new record, soon on a mere new version, and otherwise after a pause. If so,
// it notes the attempt.
func (m *Machine) dueAgain(mb *member, last *attempt) bool {
	at := last.retryAt
	if last.basis == nil || !last.basis.Equal(&mb.seen.Record) {
		at = m.now.Mono
	} else if last.outdated(mb) {
		at = min(at, last.sent+m.leastGap())
	}
	pause := mb.pauseUntil
	if m.exit != Running {
		// There is no time to wait for long, and a release that is never sent costs a whole lease.
		pause = min(pause, last.sent+releaseTime/3)
	}
	if !m.due(max(at, pause)) {
		return false
	}
	*last = attempt{sent: m.now.Mono, retryAt: m.now.Mono + m.retryGap(mb), basis: mb.seen}
	m.wakeAt(last.retryAt)
	return true
}

// giveBack releases a member that a finished claim of this Run still holds.
func (m *Machine) giveBack(mb *member) {
	// While a claim is open it has either taken the member or is about to.
	if !mb.own || m.claim != nil || m.term.working || mb.stale && m.exit == Running {
		return
	}
	// A sidecar's work returns at once, but the application that asks it needs its margin.
	if m.exit == Running && !m.due(m.term.settledAt) {
		return
	}
	// A release would invite others in while an earlier holder may still work.
	if !m.due(mb.trustedAt()) || !m.dueAgain(mb, &mb.lastRelease) {
		return
	}
	finished := driver.Claim{
		Holder: mb.seen.Holder, Token: mb.floor, Acquired: mb.seen.Acquired,
		Duration: m.cfg.LeaseDuration, Period: m.cfg.RetryPeriod,
	}
	m.sendWrite(mb, Release, &finished, m.needsOverlap(mb))
}
