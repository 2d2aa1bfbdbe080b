package machine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// founding follows a claim on a missing record (rule 12). The claim is stored first,
// so that no term can come and go between the look back and the claim.
type founding struct {
	// createSeq is that of the newest acquire that was sent on a missing record.
	createSeq uint64
	// claimed is the first sight of such a write, at claimedAt.
	claimed   *driver.Observation
	claimedAt time.Duration
	// unvouchedUntil ends the wait that the store may cut short by vouching.
	unvouchedUntil time.Duration
	lookBackAt     time.Duration
	told           bool
}

// noteFounding takes the first sight of a claim of this Run, which is of its acquire.
// That may have landed long after the claim was given up.
func (m *Machine) noteFounding(mb *member) {
	if now := m.now.Mono; mb.seen.Seq <= mb.createSeq {
		mb.founding = founding{createSeq: mb.createSeq, claimed: mb.seen, claimedAt: now, unvouchedUntil: now + m.cfg.LeaseDuration}
	}
}

// trustedAt is when no earlier holder of the member can be at work any more.
func (mb *member) trustedAt() time.Duration { return max(mb.distrustUntil, mb.unvouchedUntil) }

func (m *Machine) lookBack(mb *member) {
	if mb.own && m.now.Mono < mb.unvouchedUntil && m.due(mb.lookBackAt) {
		mb.lookBackAt = Never
		m.emit(mb, Request{Op: LookBack, Conn: mb.link.conn, Basis: mb.claimed})
	}
}

func (m *Machine) lookedBack(mb *member, claimed *driver.Observation, past driver.Past, err error) {
	if claimed != mb.claimed || m.term.working {
		return
	}
	_, denied := errors.AsType[*driver.DeniedError](err)
	switch {
	case err == nil && !past.Used:
		mb.unvouchedUntil = 0
		return
	case err == nil:
		mb.floor = max(mb.floor, past.Token+1)
		m.distrust(mb, mb.claimedAt, past.Duration)
		mb.hold.urgent = past.Duration > mb.seen.Duration
	case !denied && !errors.Is(err, errors.ErrUnsupported):
		mb.lookBackAt = m.now.Mono + m.retryGap(mb)
	}
	if !mb.told && m.now.Mono < mb.trustedAt() {
		mb.told = true
		m.notifyAbout(mb, Notice{Kind: Unvouched, Err: err, Wait: Wait{Reason: Missing, Member: mb.index, Until: mb.trustedAt()}})
	}
}
