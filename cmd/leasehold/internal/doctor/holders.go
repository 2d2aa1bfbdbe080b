package doctor

import (
	"fmt"
	"math"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
)

func holderOf(r *survey.Snapshot) string { return printable.Text(r.Identity()) }

func observeLonger(r *survey.Snapshot) string {
	return fmt.Sprintf("run again with --observe %s to be sure", max(r.Patience, time.Second).Round(time.Second))
}

func (n *notes) checkHolder(r *survey.Snapshot, spread *survey.Spread) {
	const check = "holder"
	switch pulse := r.Pulse; {
	case r.Err != nil:
		n.find(Fault, check, "the store stopped answering: "+errorText(r.Err), "check the store's health and the network to it")
	case r.Token == math.MaxUint64:
		n.find(Fault, check, "the stored token can't be exceeded, so nobody can acquire the lock", "stop all candidates and delete the record")
	case pulse == survey.Shared:
		n.checkSpread(spread)
	case pulse == survey.Renewing:
		n.pass(check, "%s holds it and is renewing", holderOf(r))
	case pulse == survey.ForLife:
		n.find(Advice, check, fmt.Sprintf("%s holds it for life: it owns the object and renews nothing, so candidates stand by while the object exists", holderOf(r)),
			"to hand over, delete that Pod, whose lock goes with it; if it is another application's, choose another name")
	case pulse == survey.Stale:
		n.find(Advice, check, fmt.Sprintf("%s is a stale holder: it did not renew for a whole lease duration, and nobody took over", holderOf(r)),
			"start a candidate, which takes over after one lease duration; if one is running, its log says what it waits for")
	case pulse == survey.Unseen:
		n.find(Advice, check, fmt.Sprintf("%s holds it, and was not seen to renew", holderOf(r)), observeLonger(r))
	case r.State == driver.Absent:
		n.find(Advice, check, "there is no record, which the first candidate creates",
			"if one is running, check the name and the server against the lock in its log; otherwise start one")
	case r.State == driver.Released:
		n.find(Advice, check, "it was released, and nobody took it", "start a candidate; if one is running, its log says what it waits for")
	default:
		n.find(Advice, check, fmt.Sprintf("the record is %s, which no leasehold candidate does", r.State),
			"find out what else writes to it; a candidate takes over after one lease duration, so don't delete it")
	}
}

// checkAgreement compares this lock with those before it.
func (e *exam) checkAgreement(earlier []*exam) {
	const check = "agreement"
	for _, other := range earlier {
		a, b := &other.reader.Snapshot, &e.reader.Snapshot
		if a.Err != nil || b.Err != nil {
			continue
		}
		if b.Pulse.Live() {
			a, b = b, a
		}
		switch live := a.Pulse.Live(); {
		case live && b.Pulse.Live() && a.Holder != b.Holder:
			e.find(Fault, check, survey.Split(other.reader.Snapshot, e.reader.Snapshot),
				"stop one of them, and run it with both locks, the old one first; if they are unrelated, give doctor one at a time")
		case live && !heldTogether(a, b):
			e.find(Advice, check, fmt.Sprintf("%s but not %s", a.Holding(), b.Lock),
				fmt.Sprintf("if these locks are one election, run nothing that holds only %s until it has stopped; candidates with both locks are safe", b.Lock))
		case a.Holder != b.Holder:
			e.find(Advice, check, fmt.Sprintf("%s and %s disagree on the holder, but neither was seen to be renewed", a.Lock, b.Lock),
				"start a candidate with both locks, which waits out each and takes both")
		default:
			e.pass(check, "it agrees with %s", other.Name())
		}
	}
}

// heldTogether reports whether the holder of live may be renewing other too. A name
// isn't enough, as client-go's stays the same when a pod restarts with another lock.
func heldTogether(live, other *survey.Snapshot) bool {
	return live.Holder == other.Holder && other.Pulse != survey.Stale
}

// checkNamesake looks for a release that was upgraded past the one with both locks.
func (e *exam) checkNamesake() {
	const check, orRename = "other kind", ", or choose another name if that is another application"
	if e.namesake == nil {
		return
	}
	own, other := &e.reader.Snapshot, &e.namesake.Snapshot
	both := fmt.Sprintf("--lock %s --lock %s", min(own.Lock, other.Lock), max(own.Lock, other.Lock)) // The ConfigMap goes first.
	switch pulse := other.Pulse; {
	case other.Err != nil:
		e.find(Advice, check, fmt.Sprintf("could not look for a holder of %s: %s", other.Lock, errorText(other.Err)),
			"run doctor as a user who may get it, with --as for the candidate's account")
	case pulse == survey.NoHolder:
		e.pass(check, "nobody holds %s", other.Lock)
	case pulse == survey.Stale:
		e.pass(check, "%s only has an old record, of %s", other.Lock, holderOf(other))
	case heldTogether(other, own):
		e.pass(check, "%s has the same holder, which holds both", other.Lock)
	case pulse == survey.Unseen:
		e.find(Advice, check, fmt.Sprintf("%s is held by %s, which was not seen to renew", other.Lock, holderOf(other)), observeLonger(other))
	case own.Pulse.Live():
		e.find(Fault, check, survey.Split(*own, *other), "stop one of them, and run it with "+both+orRename)
	default:
		e.find(Fault, check, fmt.Sprintf("%s; if that is the same election, a candidate on %s alone would be a second leader", other.Holding(), own.Lock),
			"run with "+both+orRename)
	}
}
