package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Step is one event in the story of an overlap.
type Step struct {
	At   time.Duration
	Text string
}

// mostFaults is how many of the latest faults a story names.
const mostFaults = 3

// Story picks the few events that led to the overlap.
func (r *Report) Story(o *Overlap) []Step {
	first, second := o.First, o.Second
	var steps []Step
	for _, note := range slices.Backward(r.Notes) {
		if len(steps) < mostFaults && note.bearsOn(o) {
			steps = append(steps, Step{note.At, note.Text})
		}
	}
	slices.Reverse(steps)
	steps = append(steps, Step{first.From, fmt.Sprintf("%s (%s) starts working%s, holding %s", first.By.Pod, first.By.Release.Impl(), first.On(), lockNames(first.By.Locks))})
	joins := "starts working too"
	for _, take := range second.Takes {
		if second.By.Release.Shards != 0 {
			break
		} else if take.At < first.From {
			joins = "works too, on the strength of its earlier claim"
		} else if take.At <= second.From {
			steps = append(steps, Step{take.At, take.describe(second.By)})
		}
	}
	steps = append(steps, Step{second.From, fmt.Sprintf("%s (%s) %s", second.By.Pod, second.By.Release.Impl(), joins)})
	last := first
	if second.To < first.To {
		last = second
	}
	if last.To < r.End {
		steps = append(steps, Step{last.To, fmt.Sprintf("%s stops: %s", last.By.Pod, last.Ending())})
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return steps
}

// Ending says why the term ended.
func (t *Term) Ending() string { return cmp.Or(t.Why, "the simulation ended") }

func (n *Note) bearsOn(o *Overlap) bool {
	a, b := o.First.By, o.Second.By
	recent := o.From() - 3*max(a.Release.LongestLease(), b.Release.LongestLease())
	switch {
	case n.At > o.From():
		return false
	case n.Action == spec.Rollout || n.Action == spec.Rollback:
		return a.Release != b.Release
	case n.Until < recent && n.Action != spec.ClockDrift:
		return false
	}
	return (n.Pods == nil || slices.Contains(n.Pods, a.Pod) || slices.Contains(n.Pods, b.Pod)) &&
		(n.Locks == nil || slices.Contains(a.Locks, n.Locks[0]) || slices.Contains(b.Locks, n.Locks[0]))
}

func (t *Take) describe(by *Candidate) string {
	took := by.Pod + " takes " + t.Lock.Name
	switch {
	case t.Was == driver.Absent:
		return by.Pod + " finds no " + t.Lock.Name + ", and creates it"
	case t.Unchecked:
		return by.Pod + " writes over " + t.Lock.Name + " without looking at who holds it"
	case t.FreedBy != nil:
		return took + ", which " + t.FreedBy.By.Pod + " has released"
	case t.Was == driver.Held && t.From != nil:
		return fmt.Sprintf("%s from %s, %s after its last write", took, t.From.By.Pod, Stamp(t.Quiet))
	}
	return took + ", which is " + t.Was.String()
}

func lockNames(locks []*Lock) string {
	names := make([]string, len(locks))
	for i, l := range locks {
		names[i] = l.Name
	}
	return strings.Join(names, " and ")
}

// Explain says in a sentence what the cause means.
func (c Cause) Explain() string {
	return map[Cause]string{
		SeparateLocks:  "The two have no lock in common, so neither can see the other.",
		Tampering:      "The lock lost its holder to an outside change, and one of the two had no way to know, or doesn't check.",
		SameIdentity:   "client-go takes a record with its own identity for its own.",
		MultiLockRace:  "client-go's multi-lock writes the Lease without checking who holds it.",
		ShortWait:      "client-go took the lock before the holder's LeaseDuration was up.",
		IgnoredStretch: "client-go up to v0.26 ignores the stored duration, so it took the lock while leasehold counted on a stretched lease. Set the maximum only once no such replica is left.",
		IgnoredTable:   "client-go up to v0.26, or with a multi-lock, ignores the duration in the record of a group of shards, and takes it while the group works. Move to one leader on leasehold first.",
		EarlyRelease:   "client-go released the lock while work went on under it.",
		Outstayed:      "client-go, or etcd's concurrency package, worked on after its lease had run out.",
		Unguarded:      "etcd's concurrency package waits only for a leader that may write the key NAME/leasehold, and never for a group of shards. Grant that key, or move to one leader first.",
		ClockRates:     "The two clocks differ in rate by more than the stop margin allows for.",
		Unexplained:    "Both run leasehold, within what it assumes. This is a bug in leasehold: please report the scenario.",
	}[c]
}
