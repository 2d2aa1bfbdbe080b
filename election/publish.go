package election

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/printable"
)

// summary is all that a Status is made from. Most steps leave it as it was, and
// then nothing is built or published.
type summary struct {
	overall overallSummary
	members []memberSummary
}

type overallSummary struct {
	state      State
	term       *Term
	reason     safety.Reason
	member     int
	waitingOut bool
	lease      time.Duration
}

type memberSummary struct {
	holder, err string
	read        bool
}

func (r *run) publish() {
	now := overallSummary{state: Stopping, lease: r.machine.Lease()}
	var wait machine.Wait
	switch r.machine.Phase() {
	case machine.Leading:
		now.state, now.term = Leading, r.job.term
		if r.shuttingDown {
			now.state = Draining
		}
	case machine.Standby, machine.Claiming:
		wait = r.machine.Wait()
		now.state, now.reason, now.member = Standby, wait.Reason, wait.Store
		now.waitingOut = r.machine.WaitingOut()
		if wait.Reason == safety.Occupied {
			now.lease = wait.Length
		}
	case machine.Stopping, machine.Leaving:
	}

	changed := now != r.shown.overall
	r.shown.overall = now
	if r.shown.members == nil {
		r.shown.members = make([]memberSummary, len(r.stores))
	}
	for i := range r.stores {
		view := r.machine.Store(i)
		member := memberSummary{err: errorText(view.Err), read: view.Seen != nil}
		if member.read {
			member.holder = view.Seen.Holder
		}
		changed = changed || member != r.shown.members[i]
		r.shown.members[i] = member
	}
	if changed {
		r.post(r.describe(wait), now.term)
	}
}

func (r *run) describe(wait machine.Wait) Status {
	s := Status{State: r.shown.overall.state, LeaseDuration: r.shown.overall.lease, WaitingOut: r.shown.overall.waitingOut, Members: make([]MemberStatus, len(r.stores))}
	blocking := -1
	for i, name := range r.names {
		view := r.machine.Store(i)
		s.Members[i] = MemberStatus{Lock: name, Error: r.shown.members[i].err}
		if view.Err != nil && s.LastError == nil {
			s.LastError, blocking = fmt.Errorf("%s: %w", name, view.Err), i
		}
		if view.Seen == nil || view.Seen.Holder == "" {
			continue
		}
		s.Members[i].Holder, s.Members[i].Acquired = printable.Short(view.Seen.Identity()), printable.Time(view.Seen.Acquired)
		// A claim of our own that has no term is nobody's leadership.
		if !view.Own && (s.Leader == "" || i == wait.Store) {
			s.Leader, s.Token = s.Members[i].Holder, 0
			if view.Seen.Native {
				s.Token = view.Seen.Token
			}
		}
	}

	switch {
	case s.IsLeader():
		s.Leader, s.Token = r.cfg.Identity, r.job.term.token
	case s.State == Stopping && r.machine.Phase() == machine.Stopping:
		s.Reason = "waiting for the work to return after its term"
	case s.State == Stopping:
		s.Reason = "releasing the lock"
	case s.LastError != nil:
		s.Reason, s.Members[blocking].Blocking = "requests fail: "+errorText(s.LastError), true
	case wait.Reason == safety.Free:
		s.Reason = "acquiring the lock"
	default:
		member := &s.Members[wait.Store]
		s.Reason, member.Blocking = member.Lock+": "+waitTexts[wait.Reason], true
		if wait.Reason == safety.Occupied {
			s.Reason = fmt.Sprintf("%s is held by %s: standing by until it releases or stops renewing for %s",
				member.Lock, printable.Text(member.Holder), wait.Length)
			if seen := r.machine.Store(wait.Store).Seen; seen.Alive && !seen.Native {
				s.Reason = fmt.Sprintf("%s is held by %s: standing by until it is gone", member.Lock, printable.Text(member.Holder))
			}
		}
	}
	return s
}

// rest publishes a state in which Run's loop isn't running.
func (e *Elector) rest(state State, err error) {
	e.stepDue.Store(int64(machine.Never))
	status := Status{State: state, LastError: err, Reason: "Run is not running"}
	if err != nil {
		status.Reason = "the work ignores the end of its term"
	}
	e.post(status, nil)
}

func (e *Elector) post(s Status, term *Term) {
	s.Lock, s.Identity, s.Since = e.lockName, e.cfg.Identity, e.clock.Now()
	if last := e.board.latest.Load(); last != nil && last.State == s.State && last.Leader == s.Leader && last.Token == s.Token {
		s.Since = last.Since
	}
	e.board.post(&posting{Status: s, term: term})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return printable.Text(err.Error())
}
