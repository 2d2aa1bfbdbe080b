package election

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/printable"
)

// State is what an Elector is doing.
type State string

// The states. Only in Leading and Draining is there a valid term.
const (
	// Idle: Run has not been called, or has returned.
	Idle State = "idle"
	// Standby: waiting for the lock, or acquiring it.
	Standby State = "standby"
	// Following: taking no part, in Follow or after SetEligible(false).
	Following State = "following"
	// Leading: the work runs.
	Leading State = "leading"
	// Draining: still leading after shutdown or a handover has begun, until the work returns.
	Draining State = "draining"
	// Stopping: the term is over, and the work or the release has yet to finish.
	Stopping State = "stopping"
	// Overrun: Run returned ErrOverrun, and the work is still running.
	Overrun State = "overrun"
)

// Status is a snapshot of an election as one candidate sees it.
type Status struct {
	Lock     string `json:"lock"`
	Identity string `json:"identity"`
	State    State  `json:"state"`
	// Since is when this state began, or on standby when Leader last changed.
	Since time.Time `json:"since"`
	// Leader is the identity that holds the lock. It is empty if there is none, if that
	// one has gone quiet for as long as a term lasts, or if this candidate is cut off from
	// the store; Reason says which. It may be that of another process too; IsLeader says whether this
	// candidate leads.
	Leader string `json:"leader,omitempty"`
	// Address is Leader's Config.Address, if it has a valid one.
	Address string `json:"address,omitempty"`
	// LastRenewal is when Leader was last seen to renew, by this candidate's clock, or
	// zero before the first time. Its advance is no change to Observe.
	LastRenewal time.Time `json:"lastRenewal,omitzero"`
	// Token is Leader's fencing token, or zero if it has none.
	Token uint64 `json:"token,omitempty"`
	// LeaseDuration is the one in force during Run: a leader's own, which may have
	// stretched, or the wait for the holder that this candidate stands by for.
	LeaseDuration time.Duration `json:"-"`
	// Reason says why this candidate isn't leading, and which member holds it up.
	Reason string `json:"reason,omitempty"`
	// WaitingOut is set on standby while only time stands in the way: the stores
	// answer, and no holder has been seen to be alive.
	WaitingOut bool `json:"waitingOut,omitempty"`
	// LastError is the latest failure of a store that hasn't recovered since, or
	// the ErrOverrun.
	LastError error `json:"-"`
	// Members has one entry for each store of the lock, during Run.
	Members []MemberStatus `json:"members,omitempty"`
}

// MemberStatus is the last known state of one store of a lock.
type MemberStatus struct {
	Lock   string `json:"lock"`
	Holder string `json:"holder,omitempty"`
	// Acquired is when Holder took the lock, by its own clock.
	Acquired time.Time `json:"acquired,omitzero"`
	// Blocking is set on the member that Status.Reason is about.
	Blocking bool `json:"blocking,omitempty"`
	// Error is the text of the store's latest failure, until it recovers.
	Error string `json:"error,omitempty"`
}

// IsLeader reports whether the candidate had a valid term when the snapshot was taken.
func (s Status) IsLeader() bool { return s.State == Leading || s.State == Draining }

// MarshalJSON adds isLeader and leaseDurationSeconds, and gives lastError as text.
func (s Status) MarshalJSON() ([]byte, error) {
	type fields Status
	out := struct {
		fields
		IsLeader     bool    `json:"isLeader"`
		LastError    string  `json:"lastError,omitempty"`
		LeaseSeconds float64 `json:"leaseDurationSeconds,omitempty"`
	}{fields: fields(s), LeaseSeconds: s.LeaseDuration.Seconds(), IsLeader: s.IsLeader()}
	if s.LastError != nil {
		out.LastError = printable.Short(s.LastError.Error())
	}
	return json.Marshal(out)
}

// Status returns a snapshot. Like Term.Valid it reads the clock, so it never claims
// a term that is over.
func (e *Elector) Status() Status { return e.board.Latest().status() }

// Observe delivers the current status and then each change, until ctx ends and the
// channel is closed. A slow reader misses steps but always gets the latest, and
// never holds up the election. A status can age in the channel, so guard work with
// the Term instead.
func (e *Elector) Observe(ctx context.Context) <-chan Status { return e.board.Observe(ctx) }

type posting struct {
	Status
	// term is set while Status claims one.
	term *Term
	// pulse is set while it names a leader.
	pulse *pulse
}

// pulse is the part of a Status that changes with every renewal, on the machine's clock.
type pulse struct {
	alarm              *carry.Alarm
	renewedAt, quietAt atomic.Int64
}

func (p *posting) status() Status {
	s := p.Status
	s.Members = slices.Clone(s.Members)
	if p.pulse == nil {
		return s
	}
	switch now := p.pulse.alarm.Now(); {
	case p.term != nil && !p.term.Valid():
		s.State, s.Reason = Stopping, "the term is over"
	case now.Mono >= time.Duration(p.pulse.quietAt.Load()):
		s.Reason = "the holder has not been seen to renew lately"
	default:
		if at := time.Duration(p.pulse.renewedAt.Load()); at >= 0 {
			s.LastRenewal = now.Wall.Add(at - now.Mono).Round(time.Millisecond)
		}
		return s
	}
	s.Leader, s.Address, s.Token = "", "", 0
	return s
}
