package election

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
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

const groupText = "the lock is a group of shards, so a plain candidate can't lead; use another lock, or delete its record once no replica is left"

// atOnce is how soon work must return to look like a callback that only starts
// goroutines.
const atOnce = 100 * time.Millisecond

func (r *run) logStart() {
	if len(r.stores) == 0 {
		r.log.Add(carry.Logger.Info, "leader election is off; nothing keeps other replicas from working too", "identity", r.cfg.Identity)
		return
	}
	if r.mode == following {
		r.log.Add(carry.Logger.Info, "following the election without taking part", "lock", r.lockName)
		return
	}
	r.log.Add(carry.Logger.Info, "campaigning", append([]any{"lock", r.lockName, "identity", r.cfg.Identity}, carry.TimingDetails(r.cfg.timings())...)...)
	if r.barred {
		r.logEligibility()
	}
}

const ineligibleText = "not eligible to lead until SetEligible(true) is called"

func (r *run) logEligibility() {
	msg := "eligible to lead again"
	if r.barred {
		msg = ineligibleText
	}
	r.log.Add(carry.Logger.Info, msg, "lock", r.lockName)
}

func (r *run) logNotice(n *machine.Notice) {
	about := func(level carry.Level, msg string, details ...any) {
		r.storeLogs[n.Store].About(level, msg, details...)
	}
	switch n.Kind {
	case machine.ClaimOpened:
		r.log.Add(carry.Logger.Debug, "acquiring", "lock", r.lockName, "claim", n.ClaimID)
	case machine.ClaimClosed:
		r.logDroppedResult()
	case machine.TermBegan:
		r.log.Add(carry.Logger.Info, "acquired the lock; leading", "lock", r.lockName, "identity", r.cfg.Identity, "token", n.Token)
	case machine.Draining:
		r.log.Add(carry.Logger.Info, "shutting down; renewing until the work returns", "lock", r.lockName)
	case machine.SteppingDown:
		r.log.Add(carry.Logger.Info, "stepping down; renewing until the work returns", "lock", r.lockName, "reason", r.explainStepDown(n))
	case machine.TermEnded:
		r.logTermEnded(n)
	case machine.Stretched:
		r.log.Stretched(r.lockName, n)
	case machine.Waiting:
		if n.Wait.Reason == safety.Occupied && n.Seen.Identity() == machine.GroupIdentity {
			about(carry.Logger.Warn, groupText)
		} else if !r.barred {
			about(carry.Logger.Info, waitTexts[n.Wait.Reason], r.waitDetails(n)...)
		} else if n.Wait.Reason == safety.Occupied {
			about(carry.Logger.Info, "following the holder", "holder", printable.Text(n.Seen.Identity()))
		}
	case machine.Unvouched:
		why := []any{"reason", "the store remembers an earlier record"}
		if n.Err != nil {
			why = append([]any{"reason", "the store's history can't be read"}, carry.ErrorDetails(n.Err)...)
		}
		about(carry.Logger.Info, waitTexts[n.Wait.Reason], append(r.waitDetails(n), why...)...)
	case machine.Released:
		if r.job != nil && r.job.term.Token() == n.Token {
			about(carry.Logger.Info, "released the lock")
		} else {
			about(carry.Logger.Info, "gave back a claim that did not become a term")
		}
	case machine.DuplicateIdentity:
		if r.mode != following {
			about(carry.Logger.Warn, "another process has the same identity; only one leads, but give each its own", "identity", r.cfg.Identity)
		}
	default:
		r.storeLogs[n.Store].Notice(r.alarm.Mono(), n)
	}
}

func (r *run) waitDetails(n *machine.Notice) []any {
	var details []any
	if n.Wait.Reason == safety.Occupied {
		details = append(details, "holder", printable.Text(n.Seen.Identity()))
		if !n.Seen.Acquired.IsZero() {
			details = append(details, "held_for", max(r.clock.Now().Sub(n.Seen.Acquired), 0).Round(time.Second).String())
		}
		if card := n.Seen.Card; r.cfg.Priority > card.Priority && card.Settle > 0 {
			details = append(details, "asking_for_it_after", carry.Rounded(card.Settle))
		} else if r.cfg.Priority > card.Priority {
			details = append(details, "priority", "has no effect, as the holder reads no requests")
		}
		// No time runs while the store vouches for another library's holder.
		if n.Seen.Alive && !n.Seen.Native {
			return details
		}
		return append(details, "takeover_after", n.Wait.Length.String())
	}
	if n.Wait.Until != machine.Never {
		details = append(details, "takeover_after", carry.Rounded(n.Wait.Until-r.alarm.Mono()))
	}
	return details
}

func (r *run) logTermEnded(n *machine.Notice) {
	if n.Cause != safety.Finished {
		r.log.Add(carry.Logger.Warn, "lost the lock; stopped leading", "lock", r.lockName, "token", n.Token, "reason", r.storeLogs[n.Store].ExplainLoss(n))
		return
	}
	if !r.shuttingDown && r.job.steppedDown == nil && r.job.result == nil && r.clock.Elapsed()-r.job.began < atOnce {
		r.log.Add(carry.Logger.Warn, "the work returned at once, which ends the term; if it started goroutines, it must wait for them", "lock", r.lockName)
	}
	r.log.Add(carry.Logger.Info, "the work returned; stopped leading", "lock", r.lockName, "token", n.Token)
}

// logDroppedResult logs an error of the work that Run is not going to return.
func (r *run) logDroppedResult() {
	j := r.job
	if j != nil && j.handled && (j.lost != nil || j.steppedDown != nil) && !j.drained && !carry.IsCancellation(r.ctx, j.result) {
		r.log.Add(carry.Logger.Warn, "the work failed while stopping", "lock", r.lockName, "error", carry.ErrorText(j.result))
		j.result = nil
	}
}

func (r *run) explainDisplacement(n *machine.Notice) string {
	if n.Seen.State == driver.Held && !r.machine.Store(n.Store).Own {
		return fmt.Sprintf("after the term had lapsed, %s was taken by %s", r.names[n.Store], printable.Text(n.Seen.Identity()))
	}
	return fmt.Sprintf("after the term had lapsed, %s changed in a way that may hide another holder", r.names[n.Store])
}

func (r *run) logOverrun() {
	r.log.Add(carry.Logger.Error, "the work is still running after its term, perhaps beside the next leader's; exit the process", "lock", r.lockName)
}
