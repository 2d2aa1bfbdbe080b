package election

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/internal/address"
	"github.com/leasehold/leasehold/internal/carry"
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
	deferring  bool
	lease      time.Duration
	// source is the member that tells who leads, or -1. It names nobody if cutOff or quiet.
	source        int
	cutOff, quiet bool
}

type memberSummary struct {
	holder, err string
	read        bool
}

// publish returns when the status changes by itself, or Never.
func (r *run) publish() time.Duration {
	now := overallSummary{state: Stopping, lease: r.machine.Lease()}
	var wait machine.Wait
	switch r.machine.Phase() {
	case machine.Leading:
		now.state, now.term = Leading, r.job.term
		if r.shuttingDown || r.job.steppedDown != nil {
			now.state = Draining
		}
	case machine.Standby, machine.Claiming:
		wait = r.machine.Wait()
		now.state, now.reason, now.member = Standby, wait.Reason, wait.Store
		now.waitingOut, now.deferring = r.machine.WaitingOut(), r.machine.Deferring()
		if r.barred {
			now.state, now.waitingOut = Following, false
		}
		if wait.Reason == safety.Occupied {
			now.lease = wait.Length
		}
	case machine.Stopping, machine.Leaving:
	}

	beat := machine.Pulse{RenewedAt: -1, QuietAt: machine.Never}
	if now.source = r.source(now.term != nil, wait); now.source >= 0 {
		beat = r.machine.Pulse(now.source)
		now.cutOff, now.quiet = beat.CutOff, r.alarm.Mono() >= beat.QuietAt
	}

	changed := now != r.shown.overall
	r.shown.overall = now
	if r.shown.members == nil {
		r.shown.members = make([]memberSummary, len(r.stores))
	}
	for i := range r.stores {
		view := r.machine.Store(i)
		member := memberSummary{err: carry.ErrorText(view.Err), read: view.Seen != nil}
		if member.read {
			member.holder = view.Seen.Holder
		}
		changed = changed || member != r.shown.members[i]
		r.shown.members[i] = member
	}
	if changed {
		// A pulse of its own, so that a new holder's doesn't vouch for the last.
		r.pulse = &pulse{alarm: r.alarm}
	}
	r.pulse.renewedAt.Store(int64(beat.RenewedAt))
	r.pulse.quietAt.Store(int64(beat.QuietAt))
	if changed {
		p := &posting{Status: r.describe(wait), term: now.term}
		if p.Leader != "" {
			p.pulse = r.pulse
		}
		r.post(p)
	}
	if now.quiet {
		return machine.Never
	}
	return beat.QuietAt
}

// source is the member whose holder leads, or -1.
func (r *run) source(leading bool, wait machine.Wait) int {
	source := -1
	for i := range r.stores {
		// A claim of our own that has no term is nobody's leadership.
		if view := r.machine.Store(i); view.Seen != nil && view.Seen.Holder != "" && view.Own == leading && (source < 0 || i == wait.Store) {
			source = i
		}
	}
	return source
}

func (r *run) describe(wait machine.Wait) Status {
	now := &r.shown.overall
	s := Status{State: now.state, LeaseDuration: now.lease, WaitingOut: now.waitingOut, Members: make([]MemberStatus, len(r.stores))}
	blocking := -1
	for i, name := range r.names {
		view := r.machine.Store(i)
		s.Members[i] = MemberStatus{Lock: name, Error: r.shown.members[i].err}
		if view.Err != nil && s.LastError == nil {
			s.LastError, blocking = fmt.Errorf("%s: %w", name, view.Err), i
		}
		if view.Seen != nil && view.Seen.Holder != "" {
			s.Members[i].Holder, s.Members[i].Acquired = printable.Short(view.Seen.Identity()), printable.Time(view.Seen.Acquired)
		}
	}
	if s.IsLeader() {
		s.Leader, s.Address, s.Token = r.cfg.Identity, r.cfg.Address, r.job.term.Token()
		return s
	}
	if now.source >= 0 && !now.cutOff && !now.quiet {
		seen := r.machine.Store(now.source).Seen
		if s.Leader = s.Members[now.source].Holder; seen.Native {
			s.Address, s.Token = address.Clean(seen.Card.Address), seen.Token
		}
	}

	switch {
	case s.State == Stopping && r.machine.Phase() == machine.Stopping:
		s.Reason = "waiting for the work to return after its term"
	case s.State == Stopping:
		s.Reason = "releasing the lock"
	case s.LastError != nil:
		s.Reason, s.Members[blocking].Blocking = "requests fail: "+carry.ErrorText(s.LastError), true
	case now.cutOff:
		s.Reason, s.Members[now.source].Blocking = r.names[now.source]+": the store has stopped answering, so the leader is unknown", true
	case r.barred:
		s.Reason = r.explainFollowing(&s, wait)
	case wait.Reason == safety.Free && now.deferring:
		s.Reason = "leaving the lock to others for a moment"
	case wait.Reason == safety.Free:
		s.Reason = "acquiring the lock"
	default:
		s.Members[wait.Store].Blocking = true
		s.Reason = r.explainWait(&s.Members[wait.Store], wait)
	}
	return s
}

func (r *run) explainWait(member *MemberStatus, wait machine.Wait) string {
	if wait.Reason != safety.Occupied {
		return member.Lock + ": " + waitTexts[wait.Reason]
	}
	if seen := r.machine.Store(wait.Store).Seen; seen.Identity() == machine.GroupIdentity {
		return member.Lock + ": " + groupText
	} else if seen.Alive && !seen.Native {
		return r.heldBy(member) + ": standing by until it is gone"
	}
	return fmt.Sprintf("%s: standing by until it releases or stops renewing for %s", r.heldBy(member), wait.Length)
}

func (r *run) explainFollowing(s *Status, wait machine.Wait) string {
	text := "nobody holds the lock"
	if source := r.shown.overall.source; source >= 0 {
		text = r.heldBy(&s.Members[source])
	} else if wait.Reason == safety.Unread {
		text = waitTexts[safety.Unread]
	}
	if r.mode == following {
		return text
	}
	return text + "; " + ineligibleText
}

func (r *run) heldBy(member *MemberStatus) string {
	text := member.Lock + " is held by " + printable.Text(member.Holder)
	if r.shown.overall.quiet {
		text += ", which has gone quiet"
	}
	return text
}

// rest publishes a state in which Run's loop isn't running.
func (e *Elector) rest(state State, err error) {
	status := Status{State: state, LastError: err, Reason: "Run is not running"}
	if err != nil {
		status.Reason = "the work ignores the end of its term"
	}
	e.post(&posting{Status: status})
}

func (e *Elector) post(p *posting) {
	p.Lock, p.Identity, p.Since = e.lockName, e.cfg.Identity, e.clock.Now()
	if last := e.board.Latest(); last != nil && last.State == p.State && last.Leader == p.Leader && last.Token == p.Token {
		p.Since = last.Since
	}
	e.board.Post(p)
}
