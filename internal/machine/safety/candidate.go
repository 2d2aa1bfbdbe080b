package safety

import (
	"cmp"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// Candidate is one candidate during one Run: its claims, and its terms. Times are
// readings of one monotonic clock, and not negative.
type Candidate struct {
	timings timing.Timings
	// holderPrefix starts the holder of every claim of this Run, and no other.
	holderPrefix               string
	claims, lastToken, lastSeq uint64
	views                      []View

	// claim is the latest attempt to lead (rule 5), and is written while it is open.
	claim driver.Claim
	// leading is set during its term, and working until the work has returned.
	open, leading, working, unbroken bool
}

// New takes resolved timings, and an id that no other Run has. The candidate remembers
// what previous saw, which is nil before its first Run.
func New(identity string, id uint64, t timing.Timings, stores int, previous *Candidate) *Candidate {
	c := &Candidate{
		timings: t, holderPrefix: fmt.Sprintf("%s_%014x", identity, id>>8), views: make([]View, stores),
	}
	for i := range c.views {
		v := &c.views[i]
		if v.candidate, v.longest = c, max(t.LeaseDuration, t.MaxLeaseDuration); previous != nil {
			was := &previous.views[i]
			v.longest = was.longest
			v.before, v.maxToken = cmp.Or(was.seen, was.before), was.maxToken
			v.distrustUntil, v.distrustFor = was.TrustedAt(), was.distrustFor
		}
	}
	if previous != nil {
		c.lastToken = previous.lastToken
	}
	return c
}

// View is that of the ith store of the lock.
func (c *Candidate) View(i int) *View { return &c.views[i] }

// Claim is the latest claim.
func (c *Candidate) Claim() driver.Claim { return c.claim }

// Claiming reports whether that claim is open.
func (c *Candidate) Claiming() bool { return c.open }

// Leading reports whether its term has begun and has not been ended.
func (c *Candidate) Leading() bool { return c.leading }

// Working reports whether the work of the latest term has yet to return.
func (c *Candidate) Working() bool { return c.working }

// Open starts a claim, unless one is open or work runs.
func (c *Candidate) Open(wall time.Time) bool {
	if c.open || c.working { // bug:claim-under-the-work
		return false
	}
	// Rule 6. The clock carries tokens across a store that lost its record.
	token := max(c.lastToken+1, uint64(max(wall.UnixMicro(), 0)))
	for i := range c.views {
		v := &c.views[i]
		token = max(token, v.maxToken+1)
		v.hold = hold{confirmed: timing.LongAgo, deadline: timing.LongAgo, duration: c.timings.LeaseDuration, unconfirmed: v.hold.unconfirmed[:0]}
	}
	c.claims++
	c.claim = driver.Claim{Holder: fmt.Sprintf("%s%02x", c.holderPrefix, c.claims), Token: token, Acquired: wall}
	c.lastToken, c.open = token, true
	return true
}

// Close ends the claim, and its term if it has one. It is never opened again.
func (c *Candidate) Close() {
	c.open, c.leading = false, false
	for i := range c.views {
		h := &c.views[i].hold
		h.held, h.unconfirmed = false, h.unconfirmed[:0]
	}
}

// Lost returns a store that named the open claim and no longer does, or -1.
func (c *Candidate) Lost() (store int, cause Cause) {
	for i := range c.views {
		switch seen := c.views[i].seen; {
		case !c.views[i].hold.held || seen.Holder == c.claim.Holder:
		case seen.State == driver.Absent:
			return i, Deleted
		case (seen.Native || seen.State == driver.Released) && seen.Token < c.claim.Token:
			return i, Rewound
		case seen.State == driver.Held:
			return i, Deposed
		default:
			return i, Overwritten
		}
	}
	return -1, Finished
}

// Outbid reports whether a greater token has come to light on a store that is held.
func (c *Candidate) Outbid() bool {
	for i := range c.views {
		if v := &c.views[i]; v.hold.held && v.maxToken > c.claim.Token {
			return true
		}
	}
	return false
}

// Begin starts the open claim's term, if that is safe now.
func (c *Candidate) Begin(now time.Duration) bool {
	if lost, _ := c.Lost(); !c.open || c.leading || lost >= 0 || c.Outbid() || now >= c.Deadline() {
		return false
	}
	for i := range c.views {
		if now < c.views[i].TrustedAt() { // bug:work-while-distrusted
			return false
		}
	}
	c.leading, c.working, c.unbroken = true, true, true
	return true
}

// Unbroken reports whether every store has had only claims of this Run since its last
// term began, each replacing the one before. Nobody else can then have led (rule 14).
func (c *Candidate) Unbroken() bool { return c.unbroken }

// Duration is the lease in force: the shortest that others may be waiting for.
func (c *Candidate) Duration() time.Duration {
	duration := max(c.timings.LeaseDuration, c.timings.MaxLeaseDuration)
	for i := range c.views {
		duration = min(duration, c.views[i].Duration())
	}
	return duration
}

// Weakest is the store that carries the claim least far, or -1 if there are none.
func (c *Candidate) Weakest() int {
	weakest := min(len(c.views)-1, 0)
	for i := 1; i < len(c.views); i++ {
		if c.views[i].Deadline() < c.views[weakest].Deadline() { // bug:confirm-on-one-store
			weakest = i
		}
	}
	return weakest
}

// Deadline is the end of the open claim's term, unless more writes are confirmed.
func (c *Candidate) Deadline() time.Duration {
	if len(c.views) == 0 {
		return timing.Never
	}
	return c.views[c.Weakest()].Deadline()
}

// Lapsed reports whether the term has run out. It then stays so.
func (c *Candidate) Lapsed(now time.Duration) bool {
	return c.leading && now >= c.Deadline() // bug:revive-a-lapsed-term
}

// WorkReturned ends the term too, if it is still on.
func (c *Candidate) WorkReturned() {
	if c.working {
		c.Close()
	}
	c.working = false
}
