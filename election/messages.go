package election

import (
	"errors"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/printable"
)

var waitTexts = map[safety.Reason]string{
	safety.Unread:       "waiting for the store to answer",
	safety.Occupied:     "standing by until the holder releases or stops renewing",
	safety.Unclear:      "waiting out a record that is blank or can't be read, as its holder may still work",
	safety.Distrusted:   "waiting a full lease after the record was tampered with, as its holder may not know",
	safety.Missing:      "holding the lock but not working yet, as it was missing and an earlier holder may not know",
	safety.StandingBack: "standing back so that others can lead, after a claim that could not be completed",
	safety.TokensSpent:  "the stored token can't be exceeded; stop all candidates and delete the record",
}

var tamperTexts = map[safety.Cause]string{
	safety.Deleted:     "was deleted",
	safety.Overwritten: "was blanked or garbled by somebody other than its holder",
	safety.Rewound:     "went back to an earlier state",
}

// atOnce is how soon work must return to look like a callback that only starts
// goroutines.
const atOnce = 100 * time.Millisecond

func (r *run) logStart() {
	if len(r.stores) == 0 {
		r.log.add(Logger.Info, "leader election is off; nothing keeps other replicas from working too", "identity", r.cfg.Identity)
		return
	}
	t := r.cfg.timings()
	details := []any{"lock", r.lockName, "identity", r.cfg.Identity,
		"lease_duration", t.LeaseDuration.String(), "renew_deadline", t.RenewDeadline.String(),
		"retry_period", t.RetryPeriod.String(), "window", t.Window().String()}
	if t.MaxLeaseDuration != 0 {
		details = append(details, "max_lease_duration", t.MaxLeaseDuration.String())
	}
	r.log.add(Logger.Info, "campaigning", details...)
}

func (r *run) logNotice(n *machine.Notice) {
	about := func(level logLevel, msg string, details ...any) {
		r.log.add(level, msg, append([]any{"lock", r.names[n.Store]}, details...)...)
	}
	switch n.Kind {
	case machine.ClaimOpened:
		r.log.add(Logger.Debug, "acquiring", "lock", r.lockName, "claim", n.ClaimID)
	case machine.ClaimClosed:
		r.logDroppedResult()
	case machine.TermBegan:
		r.log.add(Logger.Info, "acquired the lock; leading", "lock", r.lockName, "identity", r.cfg.Identity, "token", n.Token)
	case machine.Draining:
		r.log.add(Logger.Info, "shutting down; renewing until the work returns", "lock", r.lockName)
	case machine.TermEnded:
		r.logTermEnded(n)
	case machine.Stretched:
		msg := "stretched the lease, as requests are slow or failing; a failover now takes longer"
		if n.Lease < n.FormerLease {
			msg = "shortened the lease"
		}
		r.log.add(Logger.Info, msg, "lock", r.lockName, "lease_duration", n.Lease.String(), "was", n.FormerLease.String())
	case machine.Waiting:
		about(Logger.Info, waitTexts[n.Wait.Reason], r.waitDetails(n)...)
	case machine.Unvouched:
		why := []any{"reason", "the store remembers an earlier record"}
		if n.Err != nil {
			why = append([]any{"reason", "the store's history can't be read"}, errorDetails(n.Err)...)
		}
		about(Logger.Info, waitTexts[n.Wait.Reason], append(r.waitDetails(n), why...)...)
	case machine.Released:
		if r.job != nil && r.job.term.token == n.Token {
			about(Logger.Info, "released the lock")
		} else {
			about(Logger.Info, "gave back a claim that did not become a term")
		}
	case machine.ReleaseFailed:
		about(Logger.Warn, "could not release the lock; the next leader has to wait it out", errorDetails(n.Err)...)
	case machine.Fault:
		if !r.faults[n.Store].failed(r.clock.Elapsed()-r.start, r.cfg.timings().StartUpTime(), n) {
			return
		}
		if _, denied := errors.AsType[*driver.DeniedError](n.Err); denied {
			about(Logger.Error, "denied; this candidate can't lead until it is granted the permission", errorDetails(n.Err)...)
		} else {
			about(Logger.Warn, "a request failed; retrying", append([]any{"request", n.Op.String(), "failing_for", rounded(n.Lasted)}, errorDetails(n.Err)...)...)
		}
	case machine.Recovered:
		if r.faults[n.Store].recovered(n) {
			about(Logger.Info, "requests succeed again", "after", rounded(n.Lasted))
		}
	case machine.Degraded:
		cost := "renewals can't overlap, so the term is lost if every request takes over " + rounded(r.cfg.timings().Window()/2)
		if n.Op == machine.Watch {
			cost = "polling instead, so a handover takes up to " + (2 * r.cfg.RetryPeriod).String() + ", and a new lock a full lease"
		}
		about(Logger.Warn, "an optional permission is missing", append([]any{"cost", cost}, errorDetails(n.Err)...)...)
	case machine.DuplicateIdentity:
		about(Logger.Warn, "another process has the same identity; only one leads, but give each its own", "identity", r.cfg.Identity)
	case machine.Tampered:
		about(Logger.Warn, "the record "+tamperTexts[n.Cause])
	}
}

func (r *run) waitDetails(n *machine.Notice) []any {
	var details []any
	if n.Wait.Reason == safety.Occupied {
		details = append(details, "holder", printable.Text(n.Seen.Identity()))
		if !n.Seen.Acquired.IsZero() {
			details = append(details, "held_for", max(r.clock.Now().Sub(n.Seen.Acquired), 0).Round(time.Second).String())
		}
		// No time runs while the store vouches for another library's holder.
		if n.Seen.Alive && !n.Seen.Native {
			return details
		}
		return append(details, "takeover_after", n.Wait.Length.String())
	}
	if n.Wait.Until != machine.Never {
		details = append(details, "takeover_after", rounded(r.onClock(n.Wait.Until)-r.clock.Elapsed()))
	}
	return details
}

func errorDetails(err error) []any {
	if err == nil {
		return nil
	}
	var details []any
	if denied, ok := errors.AsType[*driver.DeniedError](err); ok {
		details = append(details, "verb", denied.Verb, "resource", denied.Resource)
		if denied.Namespace != "" {
			details = append(details, "namespace", denied.Namespace)
		}
		if denied.Err != nil {
			err = denied.Err
		}
	}
	return append(details, "error", errorText(err))
}

func (r *run) logTermEnded(n *machine.Notice) {
	if n.Cause != safety.Finished {
		r.log.add(Logger.Warn, "lost the lock; stopped leading", "lock", r.lockName, "token", n.Token, "reason", r.explainLoss(n))
		return
	}
	if !r.shuttingDown && r.job.result == nil && r.clock.Elapsed()-r.job.began < atOnce {
		r.log.add(Logger.Warn, "the work returned at once, which ends the term; if it started goroutines, it must wait for them", "lock", r.lockName)
	}
	r.log.add(Logger.Info, "the work returned; stopped leading", "lock", r.lockName, "token", n.Token)
}

// logDroppedResult logs an error of the work that Run is not going to return.
func (r *run) logDroppedResult() {
	j := r.job
	if j != nil && j.handled && j.lost != nil && !j.drained && !isCancellation(r.ctx, j.result) {
		r.log.add(Logger.Warn, "the work failed while stopping", "lock", r.lockName, "error", errorText(j.result))
		j.result = nil
	}
}

// logWarning logs what a write had to leave out, unless the last one did the same.
func (r *run) logWarning(member int, warning error) {
	text := errorText(warning)
	if text == r.warnings[member] {
		return
	}
	if r.warnings == nil {
		r.warnings = map[int]string{}
	}
	if r.warnings[member] = text; warning != nil {
		r.log.add(Logger.Warn, "the store works only in part", append([]any{"lock", r.names[member]}, errorDetails(warning)...)...)
	}
}

func (r *run) explainLoss(n *machine.Notice) string {
	member := r.names[n.Store]
	switch n.Cause {
	case safety.Lapsed:
		text := fmt.Sprintf("no renewal of %s was confirmed within %s", member, r.cfg.timings().Stretched(n.Lease).Window())
		if n.Err != nil {
			text += ": " + errorText(n.Err)
		}
		return text
	case safety.Deposed:
		return fmt.Sprintf("%s was taken by %s", member, printable.Text(n.Seen.Identity()))
	default:
		return member + " " + tamperTexts[n.Cause]
	}
}

func (r *run) explainDisplacement(n *machine.Notice) string {
	if n.Seen.State == driver.Held && !r.machine.Store(n.Store).Own {
		return fmt.Sprintf("after the term had lapsed, %s was taken by %s", r.names[n.Store], printable.Text(n.Seen.Identity()))
	}
	return fmt.Sprintf("after the term had lapsed, %s changed in a way that may hide another holder", r.names[n.Store])
}

func (r *run) logOverrun() {
	r.log.add(Logger.Error, "the work is still running after its term, perhaps beside the next leader's; exit the process", "lock", r.lockName)
}

func rounded(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
