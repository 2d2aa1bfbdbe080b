package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// handover is the holder's side of rule 15.
type handover struct {
	ineligible bool
	// draining is set from the decision to step down until the work has returned, and
	// releasing from then until the stores are given back.
	draining, releasing bool
	// outrankedAt is when a candidate above us last asked for the lock, having been
	// healthy for outrankedAfter. That is zero if none has.
	outrankedAt, outrankedAfter time.Duration
}

// In lease durations: a term that priority began is a flap if it ends within briefTerm,
// and nobody has to be healthy for more than longestSettle.
const (
	briefTerm     = 40
	longestSettle = 240
)

// settle is for the card of a claim that opens now. After a flap it is twice as long as
// that candidate lasted, so one that crash-loops doesn't get to ask again.
func (m *Machine) settle() time.Duration {
	h, lease := &m.handover, m.t.LeaseDuration
	if led := m.t.Now - h.outrankedAt; h.outrankedAfter != 0 && led < briefTerm*lease {
		return min(2*(h.outrankedAfter+led), longestSettle*lease)
	}
	return lease
}

// RequestIn returns the request that is about the term in seen, or nil.
func RequestIn(seen *driver.Observation) *driver.Request {
	if seen == nil || seen.Request == nil || seen.Request.Token != seen.Token || !seen.Native && seen.State != driver.Released {
		return nil
	}
	return seen.Request
}

// Yields reports whether the record has a holder that reads requests.
func Yields(seen *driver.Observation) bool {
	return seen != nil && seen.State == driver.Held && seen.Card.Settle > 0
}

// Demands reports whether r has the holder step down.
func Demands(r *driver.Request) bool {
	return r != nil && (r.Stage == driver.Ready || r.Stage == driver.Outranks) // bug:yield-to-any-request
}

// reviewHandover gives the lock up for a successor that has shown itself, or for want
// of eligibility.
func (m *Machine) reviewHandover() {
	if m.handover.ineligible { // bug:ineligible-keeps-its-claim
		m.stepDown(nil)
		if m.candidate.Claiming() && !m.candidate.Leading() {
			m.closeClaim()
		}
	}
	if m.card.Settle == 0 || !m.candidate.Leading() {
		return
	}
	for i := range m.stores {
		if s := &m.stores[i]; s.Own() && Demands(RequestIn(s.Seen())) && s.Seen().Token == m.candidate.Claim().Token {
			m.stepDown(s.Seen())
		}
	}
}

// stepDown drains the term as a shutdown does. seen has the request behind that, if any.
func (m *Machine) stepDown(seen *driver.Observation) {
	if m.exit != Running || m.handover.draining || !m.candidate.Leading() && !m.defends() {
		return
	}
	if m.once || m.gated {
		m.exit = ExitSteppedDown
	}
	m.handover.draining = m.candidate.Leading()
	m.notifyOfClaim(Notice{Kind: SteppingDown, Seen: seen})
	if m.candidate.Claiming() && !m.candidate.Leading() {
		m.closeClaim()
	}
}

// steppedDown follows the drain.
func (m *Machine) steppedDown() {
	m.handover.draining, m.handover.releasing, m.contention.yielding = false, true, true
}

// awaitsRelease keeps a holder that has stepped down from taking its own claim over
// before others have had the chance.
func (m *Machine) awaitsRelease() bool {
	h := &m.handover
	h.releasing = h.releasing && m.firstStore(func(s *store) bool { return s.Own() && s.fault.err == nil }) != nil
	return h.releasing
}

// Deferring reports whether a free lock is being left to others.
func (m *Machine) Deferring() bool { return m.contention.takeAt != Never || m.handover.releasing }
