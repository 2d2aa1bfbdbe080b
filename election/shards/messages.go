package shards

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/printable"
)

// tell logs a line about the group.
func (r *run) tell(level carry.Level, msg string, details ...any) {
	r.storeLog(group.TableStore).About(level, msg, details...)
}

func (r *run) storeLog(store int) *carry.StoreLog {
	if r.storeLogs[store] == nil {
		r.storeLogs[store] = &carry.StoreLog{Log: &r.log, Name: r.store(store).Name(), Timings: r.timings}
	}
	return r.storeLogs[store]
}

func (r *run) logStart() {
	r.tell(carry.Logger.Info, "joining a group of shards", append([]any{"identity", r.cfg.Identity, "count", r.Count()}, carry.TimingDetails(r.timings)...)...)
}

func (r *run) logNotice(n *group.Notice) {
	switch n.Kind {
	case group.Seated:
		r.tell(carry.Logger.Debug, "took a seat", "seat", n.Store)
	case group.Rebalanced:
		r.tell(carry.Logger.Info, "rebalanced", "owned", n.Owned, "gained", n.Gained, "given", n.Given, "replicas", n.Replicas)
	case group.Lost:
		r.tell(carry.Logger.Warn, "lost the shards; stopped their work", "shards", n.Ended, "reason", r.explainLoss(n))
	case group.Evicted:
		r.tell(carry.Logger.Info, "took the seat of a replica that is gone, and freed its shards",
			"replica", printable.Text(n.Identity), "seat", n.Store, "shards", n.Owned)
	case group.Waiting:
		r.tell(waitLevel(n.Wait.Reason), "standing by", "reason", r.explainWait(n.Wait))
	case group.Tampered:
		r.tell(carry.Logger.Warn, "the table of shards "+tamperText(n.Cause)+"; all shards stop, and begin again after a wait", carry.ErrorDetails(n.Err)...)
	case group.Election:
		r.logInner(r.storeLog(n.Store), n.Inner)
	default:
	}
}

func (r *run) logInner(log *carry.StoreLog, n *machine.Notice) {
	switch n.Kind {
	case machine.Stretched:
		r.log.Stretched(log.Name, n)
	case machine.Unvouched:
		log.About(carry.Logger.Info, "waiting a full lease, as the record was missing and an earlier holder may not know", carry.ErrorDetails(n.Err)...)
	default:
		log.Notice(r.alarm.Mono(), n)
	}
}

func waitLevel(reason group.Reason) carry.Level {
	switch reason {
	case group.Unread, group.NoTable, group.NoSeat:
		return carry.Logger.Debug
	case group.OtherCount, group.NewerTable, group.Full:
		return carry.Logger.Warn
	default:
		return carry.Logger.Info
	}
}

func (g *Group) explainWait(w group.Wait) string {
	switch w.Reason {
	case group.Unread:
		return "waiting for the store to answer"
	case group.NoTable:
		return "making the table of shards, once the record is free"
	case group.PlainHolder:
		return printable.Text(w.Holder) + " leads a plain election on this lock; waiting until it releases or stops renewing"
	case group.Settling:
		return fmt.Sprintf("the table of shards is new; waiting %s for earlier owners, which may not know", w.Length)
	case group.OtherCount:
		return fmt.Sprintf("the group has %d shards and this replica %d, so keys would map differently; waiting until the last replica with %[1]d has left", w.Count, g.Count())
	case group.NewerTable:
		return "a later release of leasehold wrote the table of shards, in a format that this one can't read; upgrade this replica"
	case group.NoSeat:
		return "getting a seat"
	case group.Full:
		return "the table of shards has no room for another replica; run fewer, or shorten their identities and addresses"
	default:
		return "waiting to be given shards"
	}
}

// lossIn is the cause for the terms that a step has lost, of which ended is the first.
func (r *run) lossIn(notices []group.Notice, ended *group.Notice) error {
	if i := slices.IndexFunc(notices, func(n group.Notice) bool { return n.Kind == group.Lost }); i >= 0 {
		ended = &notices[i]
	}
	return fmt.Errorf("%w: %s", election.ErrLost, r.explainLoss(ended))
}

func (r *run) explainLoss(n *group.Notice) string {
	text := r.store(n.Store).Name() + " "
	switch n.Cause {
	case safety.Lapsed:
		text += "was not confirmed in time"
	case safety.Deposed:
		text += "shows that another has taken this replica's place"
	default:
		text += tamperText(n.Cause)
	}
	if n.Err != nil {
		text += ": " + carry.ErrorText(n.Err)
	}
	return text
}

// tamperText allows for a replica that missed a deletion, and sees only what came after.
func tamperText(cause safety.Cause) string {
	if cause == safety.Overwritten {
		return "was garbled or replaced"
	}
	return carry.TamperText(cause)
}

// failureLog allows one line for each lease duration, since shards tend to fail by the thousand.
type failureLog struct {
	nextAt time.Duration
	untold int
}

func (r *run) workFailed(msg string, j *job, details ...any) {
	r.failures.Add(1)
	now, f := r.alarm.Mono(), &r.failureLog
	if now < f.nextAt {
		f.untold++
		return
	}
	details = append([]any{"shard", j.shard}, details...)
	if f.untold > 0 {
		details = append(details, "unlogged_failures", f.untold)
	}
	r.tell(carry.Logger.Warn, msg, append(details, carry.ErrorDetails(j.result)...)...)
	*f = failureLog{nextAt: now + r.timings.LeaseDuration}
}

func listShards(shards []int) string {
	const most = 8
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(shards[:min(len(shards), most)]), "[]"), " ", ", ")
	switch {
	case len(shards) == 1:
		return "shard " + list
	case len(shards) > most:
		return fmt.Sprintf("shards %s and %d more", list, len(shards)-most)
	default:
		return "shards " + list
	}
}
