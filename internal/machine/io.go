package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/timing"
)

// Never is a time that doesn't come.
const Never = timing.Never

// Config describes one candidate for one Run.
type Config struct {
	Identity string
	// Timings must be resolved.
	timing.Timings
	// Stores is the number of stores in the lock. With none, the one term
	// begins at once and never lapses.
	Stores int
	// Once stops the machine after its first term.
	Once bool
	// Gated says that work waits out a lapse. The machine then stops only once somebody
	// else may have held the lock, and gives others of its kind time after an outage.
	Gated bool
	// Transferable has the candidate say who it is, with Address and Priority, and take
	// part in handovers.
	Transferable bool
	Address      string
	Priority     int
	// Ineligible is the state at the start.
	Ineligible bool
	// Seed decides claim ids and jitter. It must differ between Runs.
	Seed uint64
	// Previous is the machine of the candidate's last Run, or nil. Both use one clock.
	Previous *Machine
}

// Now is the time of an event.
type Now struct {
	// Mono is monotonic and not negative. Every other time that the machine
	// takes or gives as a Duration is on this clock.
	Mono time.Duration
	// Wall only feeds tokens and stored timestamps.
	Wall time.Time
}

// EventKind says what happened.
type EventKind uint8

// The events.
const (
	// Wake says only that time has passed. It also starts the machine.
	Wake EventKind = iota
	// Reply ends a request, a watch included.
	Reply
	// WatchEvent is an event from a watch.
	WatchEvent
	// Shutdown says that Run's context has ended.
	Shutdown
	// WorkReturned says that the work of the latest term has returned.
	WorkReturned
	// Expired says that the work saw its term run out before an extension
	// reached it.
	Expired
	// StepDown asks for the end of the current term, after a drain.
	StepDown
	// Ineligible does too, and keeps the candidate from leading until Eligible.
	Ineligible
	Eligible
)

// Event is the machine's input.
type Event struct {
	Kind EventKind
	// Request is the ID that a Reply or WatchEvent belongs to.
	Request uint64
	// Seen is set in a WatchEvent and in a successful Reply from a store, other than
	// to a watch. The machine keeps the pointer.
	Seen *driver.Observation
	Err  error
	// Proof answers a Probe.
	Proof Proof
	// Past answers a LookBack.
	Past driver.Past
}

// Proof is what this host knows about the process behind a claim.
type Proof uint8

// The answers to a Probe.
const (
	NoProof Proof = iota
	Living
	Dead
)

// Op is a kind of request.
type Op uint8

// All but Probe are the calls of a driver.Conn.
const (
	Get Op = iota
	Acquire
	Renew
	Release
	// Nominate is the call of a driver.Requester, and is answered as Watch is by another store.
	Nominate
	// Watch is answered with errors.ErrUnsupported by a store that has none.
	Watch
	// LookBack is answered as Watch is by a store without a history.
	LookBack
	// Probe asks for proof of the death of Basis.ClaimID(). It uses no connection.
	Probe
)

func (o Op) String() string {
	return [...]string{"get", "acquire", "renew", "release", "nominate", "watch", "lookback", "probe"}[o]
}

// Request is a call for the driver of the machine to make.
type Request struct {
	ID    uint64
	Op    Op
	Store int
	// Conn names a connection, uniquely across stores. One that is named for
	// the first time is dialled, with Fresh as the argument.
	Conn  uint64
	Fresh bool
	Basis *driver.Observation
	Write driver.Write
	// Nomination is what Nominate stores.
	Nomination *driver.Request
}

// Output is the result of a step, valid until the next. Act on Notices first,
// then on the rest in order.
type Output struct {
	Notices  []Notice
	Requests []Request
	// Cancel lists the requests whose answers are no longer wanted.
	Cancel []uint64
	// HangUp lists the connections to close. No request is left on them.
	HangUp []uint64
	// Deadline is the end of the current term, or zero if there is none.
	Deadline time.Duration
	// Wake is when the machine next needs an event. It replaces the previous one.
	Wake time.Duration
	// Exit, once set, ends the Run: cancel every request, close every connection.
	Exit Exit
}

// Exit says why a Run is over.
type Exit uint8

// The ends of a Run.
const (
	Running Exit = iota
	// ExitShutdown follows Shutdown.
	ExitShutdown
	// ExitFinished follows work that returned by itself.
	ExitFinished
	// ExitLost follows the loss of the only term that Config.Once allows, or Displaced if Gated.
	ExitLost
	// ExitOverrun leaves behind work that outlived its term.
	ExitOverrun
	// ExitSteppedDown follows SteppingDown, if Once or Gated.
	ExitSteppedDown
)

// NoticeKind says what a Notice is about.
type NoticeKind uint8

// The first seven call for action. The rest are for people.
const (
	// ClaimOpened: hold the proof-of-life file for ClaimID before sending anything.
	ClaimOpened NoticeKind = iota
	// ClaimClosed: no work runs or will run under ClaimID; remove its file.
	ClaimClosed
	// TermBegan: start the work, with Token. Only from now on may the claim's death
	// be proven, as it may have been waiting out an earlier holder.
	TermBegan
	// Draining: cancel the work. Its term goes on.
	Draining
	// SteppingDown: as Draining, in order to hand the lock over. Seen has the request
	// for that, if there was one. If Gated, there may be no term just now.
	SteppingDown
	// TermEnded: the term is over, for Cause. Cancel the work if it still runs.
	TermEnded
	// Displaced: since the last term, Store may have had another holder.
	Displaced

	// Waiting: what the candidate waits for has changed; see Wait.
	Waiting
	// Released: Store was given back.
	Released
	// ReleaseFailed: the Run ends with Store perhaps still claimed.
	ReleaseFailed
	// Fault: Op on Store failed with Err, and requests have failed for Lasted. Worked
	// is set if that Op has ever succeeded.
	Fault
	// Recovered: Store answers again after faults that Lasted, with a warning if Err is set.
	Recovered
	// Degraded: Err denies an optional permission that Op could use. Sent once.
	Degraded
	// DuplicateIdentity: another live process holds Store under our identity.
	DuplicateIdentity
	// Tampered: Store's record vanished, was blanked or went back; see Cause.
	Tampered
	// Stretched: the term's lease is now Lease, and was FormerLease.
	Stretched
	// Unvouched: Store's record was missing, and work under the claim waits until
	// Wait.Until. Err says why the store can't vouch, or is nil if it knows of an
	// earlier record.
	Unvouched
	// NominationFailed: a request couldn't be stored, for Err. Sent once.
	NominationFailed
)

// Notice is something that the machine did or learned.
type Notice struct {
	Kind               NoticeKind
	Store              int
	ClaimID            string
	Token              uint64
	Cause              safety.Cause
	Worked             bool
	Op                 Op
	Err                error
	Lasted             time.Duration
	Wait               Wait
	Lease, FormerLease time.Duration
	// Seen is the newest sight of Store, if any.
	Seen *driver.Observation
}

// Wait is what a candidate waits for.
type Wait struct {
	Reason safety.Reason
	// Store is the one that holds things up longest.
	Store int
	// Until is when it may be taken if nothing changes, or Never.
	Until time.Duration
	// Length is the full wait for the store's record.
	Length time.Duration
}

// Phase is the stage that a Run is in.
type Phase uint8

// The phases.
const (
	Standby Phase = iota
	// Claiming: a claim is being written, or isn't yet safe to work under.
	Claiming
	Leading
	// Stopping: the term is over, and the work has yet to return.
	Stopping
	// Leaving: the Run is over but for its releases.
	Leaving
)

// StoreView is what the machine knows about one store.
type StoreView struct {
	// Seen is the newest observation, or nil.
	Seen *driver.Observation
	// Own is set if the holder is a claim of this Run.
	Own bool
	// Err is the latest failure, until a request of that kind succeeds.
	Err error
}

// GroupIdentity holds the record of a group of shards, with a duration that keeps plain candidates out.
const GroupIdentity = "leasehold-shards"
