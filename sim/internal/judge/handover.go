package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// handovers is what bears on a candidate's right to give the lock up, or to have it.
type handovers struct {
	// ordered is set once the current term has been told to step down.
	ordered bool
	// barred is set while the candidate is ineligible, which last changed at eligibleAt.
	barred     bool
	eligibleAt time.Duration
}

// nomination is a request that its successor stored.
type nomination struct {
	driver.Request
	by *Candidate
}

// Nominated notes a request that by has stored.
func (l *Lock) Nominated(by *Candidate, r *driver.Request) {
	if r != nil && r.Stage != driver.Next {
		l.nominations = append(l.nominations, nomination{*r, by})
	}
}

// Ordered notes that the candidate was told to step down.
func (c *Candidate) Ordered() { c.handovers.ordered = true }

// Barred notes whether the candidate is ineligible from now on.
func (c *Candidate) Barred(now time.Duration, barred bool) {
	c.handovers.barred, c.handovers.eligibleAt = barred, now
}

// SteppingDown notes that the candidate gives up the term with that token of its own accord.
func (r *Report) SteppingDown(now time.Duration, c *Candidate, token uint64) {
	wanted := func(n nomination) bool {
		return n.Token == token && (n.Stage == driver.Ready || n.by.Priority > c.Priority)
	}
	if !c.handovers.ordered && !c.handovers.barred &&
		!slices.ContainsFunc(c.Locks, func(l *Lock) bool { return slices.ContainsFunc(l.nominations, wanted) }) {
		r.Violate(Handover, now, c.Pod+" stepped down, though no successor had a right to the lock and had shown itself")
	}
}

func (r *Report) checkEligible(term *Term) {
	c := term.By
	if c.handovers.ordered = false; c.handovers.barred {
		r.Violate(Handover, term.From, c.Pod+" began a term while it was ineligible")
	}
}

// checkPriority allows the time that the leader's card asks for, and three leases.
func (r *Report) checkPriority(term *Term) {
	leader := term.By
	if term.To < r.End || leader.Priority == Deaf || r.Calm == Never {
		return
	}
	for _, c := range r.Candidates {
		if c.Priority <= leader.Priority || c.To < r.End || c.handovers.barred || !c.Release.SharesLock(*leader.Release) {
			continue
		}
		due := max(r.Calm, term.From, c.From, c.handovers.eligibleAt) + term.Settle + 3*max(c.Release.LongestLease(), leader.Release.LongestLease())
		if due < r.End {
			r.Violate(Handover, due, fmt.Sprintf("%s still led beside %s, whose priority is higher", leader.Pod, c.Pod))
		}
	}
}
