package machine

import (
	"cmp"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// view is the newest known state of a member, and what follows from the states
// that came before it.
type view struct {
	seen *driver.Observation
	// before is the last state that an earlier Run saw.
	before *driver.Observation
	// own is set if seen's holder is a claim of this Run.
	own bool
	// stale is set while there is reason to think that seen is out of date.
	stale bool
	// changes counts the revisions that seen has gone through.
	changes uint64
	// floor is the highest token ever seen.
	floor uint64

	seenAt, unchangedSince, holderSince time.Duration
	// distrustFor is the longest wait behind distrustUntil.
	distrustUntil, distrustFor time.Duration

	proof    Proof
	probeAt  time.Duration
	twinTold bool
	// lives is set once the holder has given a sign of life.
	lives bool
}

func (v *view) lastKnown() *driver.Observation { return cmp.Or(v.seen, v.before) }

// observe takes in a state from any source, and reports whether it was believed
// and whether it differs from the last. current says that it was asked for after
// the newest known state had arrived.
func (m *Machine) observe(mb *member, next *driver.Observation, current bool) (believed, changed bool) {
	// These hold however late the news comes.
	newToken := next.Token > mb.floor
	mb.floor = max(mb.floor, next.Token)
	if m.claim != nil && next.Holder == m.claim.Holder {
		mb.hold.held = true
		if next.Native {
			m.confirm(mb, next.Seq)
		}
	}

	prev := mb.seen
	older := prev != nil && next.Revision < prev.Revision
	if older && !current {
		// An earlier revision with a later token: the store was restored between the two.
		if newToken {
			m.checkTampering(mb, next, true)
		}
		return false, false
	}
	if prev == nil || next.Revision != prev.Revision {
		mb.changes++
	}
	mb.seen, mb.seenAt, mb.stale = next, m.now.Mono, false
	changed = prev == nil || next.Alive != prev.Alive || next.Origin != prev.Origin || !next.Equal(&prev.Record)
	if changed || current {
		mb.unsure = false
	}

	// A current answer with a lower revision can only come from a restored store.
	rewound := older && next.Revision != 0
	if prev != nil && (changed || rewound) {
		m.checkTampering(mb, prev, rewound)
	} else if was := mb.before; prev == nil && was != nil {
		m.checkTampering(mb, was, next.Revision != 0 && next.Revision < was.Revision)
	}
	if rewound {
		m.dropWatch(mb)
	}
	if changed {
		mb.unchangedSince = m.now.Mono
		m.clearFault(mb, byChange)
	}
	if prev == nil || next.Holder != prev.Holder || next.Native != prev.Native {
		m.holderChanged(mb)
		mb.lives = prev != nil
	} else if changed && !next.Renewed.Equal(prev.Renewed) || next.Alive && m.now.Mono >= mb.holderSince+max(next.AliveLag, leastAliveLag) {
		m.holderLives(mb)
	}
	return true, changed
}

func (m *Machine) holderChanged(mb *member) {
	if mb.own && mb.seen.State == driver.Released && !mb.hold.held {
		m.notifyAbout(mb, Notice{Kind: Released, Token: mb.seen.Token})
	}
	mb.own = strings.HasPrefix(mb.seen.Holder, m.holderPrefix)
	mb.holderSince, mb.twinTold = m.now.Mono, false
	mb.proof, mb.probeAt = NoProof, Never
	if mb.seen.Native && mb.seen.State == driver.Held && !mb.own {
		mb.probeAt = m.now.Mono
	}
	if mb.own {
		m.noteFounding(mb)
	}
	m.forgiveIfSettled()
}

// leastAliveLag is how long any store is allowed to go on calling a dead holder Alive.
const leastAliveLag = 5 * time.Second

// holderLives warns of a twin. The mere name in the record isn't enough: after
// a restart it is that of the process before us.
func (m *Machine) holderLives(mb *member) {
	mb.lives = true
	if !mb.own && !mb.twinTold && mb.seen.State == driver.Held && mb.seen.Identity() == m.cfg.Identity {
		mb.twinTold = true
		m.notifyAbout(mb, Notice{Kind: Twin})
	}
}

// checkTampering applies rule 11. Whoever held the record learns of the change
// only with its next renewal, and works on until its term lapses if that fails.
func (m *Machine) checkTampering(mb *member, prev *driver.Observation, rewound bool) {
	next := mb.seen
	var cause Cause
	switch existed := prev.State != driver.Absent; {
	case existed && (next.State == driver.Absent || prev.Origin != "" && next.Origin != prev.Origin):
		cause = Deleted
	case next.State == driver.Blanked || next.State == driver.Garbled:
		cause = Overwritten
	case rewound,
		existed && next.Token < prev.Token,
		next.State != driver.Absent && next.Token != prev.Token && 0 < next.Token && next.Token < mb.floor:
		cause = Rewound
	default:
		return
	}
	// Another library's holder that the store vouched for has no other way to go.
	if m.now.Mono >= mb.distrustUntil && (prev.Native || !prev.Alive) {
		m.notifyAbout(mb, Notice{Kind: Tampered, Cause: cause})
	}
	var past driver.Past
	past.Note(&prev.Record)
	past.Note(&next.Record)
	m.distrust(mb, m.now.Mono, past.Duration)
}

// distrust keeps work off the member until a holder that was displaced by since, and
// asked others to wait for duration, has stopped.
func (m *Machine) distrust(mb *member, since, duration time.Duration) {
	if mb.distrustUntil <= m.now.Mono {
		mb.distrustFor = 0
	}
	duration = max(duration, m.cfg.LeaseDuration)
	mb.distrustUntil, mb.distrustFor = max(mb.distrustUntil, since+duration), max(mb.distrustFor, duration)
}

// fullWait is how long a record must stand unchanged (rule 8).
func (m *Machine) fullWait(o *driver.Observation) time.Duration {
	return max(m.cfg.LeaseDuration, min(o.Duration, 2*timing.Longest))
}

// probe looks for proof that the holder is dead. It keeps looking only while the
// holder is known to live on this host.
func (m *Machine) probe(mb *member) {
	if mb.seen != nil && m.exit == Running && m.due(mb.probeAt) {
		mb.probeAt = Never
		m.emit(mb, Request{Op: Probe, Basis: mb.seen})
	}
}

func (m *Machine) probed(mb *member, holder string, proof Proof) {
	if holder != mb.seen.Holder {
		return
	}
	mb.lives = mb.lives && mb.proof != Living
	mb.proof = proof
	if proof == Living {
		mb.probeAt = m.now.Mono + m.cfg.RetryPeriod/8
		m.holderLives(mb)
	}
}
