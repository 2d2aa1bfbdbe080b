package group

import (
	"strconv"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/timing"
)

// TableStore is the Request.Store of the group's own record. Any other is the number of
// a seat, from 1, whose record is the sibling with SeatSuffix.
const TableStore = 0

// SeatSuffix is the argument of driver.Family's Sibling for a seat.
func SeatSuffix(seat int) string { return "seat-" + strconv.Itoa(seat) }

// SeatName is the name of that sibling, given that of the group's record.
func SeatName(name string, seat int) string { return name + "." + SeatSuffix(seat) }

// Config describes one replica for one Run.
type Config struct {
	Identity string
	// Address must pass address.Check, or be empty.
	Address string
	// Timings must be resolved.
	timing.Timings
	// Count must pass CheckCount.
	Count int
	// Seed decides claim ids and jitter. It must differ between Runs.
	Seed uint64
	// Previous is the machine of the replica's last Run, or nil. Both use one clock.
	Previous *Machine
	// Decode stands in for the function of that name, so that simulated replicas can
	// share its results. It may be nil.
	Decode func(*driver.Record) (*Table, error)
}

// Event is the machine's input, with the kinds of a plain election. WorkReturned is about
// the work of Shard, and follows each ShardBegan once, even if the work was never called.
// Expired says that any shard's term ran out before an extension reached it.
type Event struct {
	machine.Event
	Shard int
}

// Output is the result of a step, valid until the next. Act on Notices first, then on
// the rest in order.
type Output struct {
	Notices []Notice
	// Requests, Cancel and HangUp are as in a plain election. A Probe is about
	// Basis.ClaimID(), and several may be out at once.
	Requests       []machine.Request
	Cancel, HangUp []uint64
	// Deadline is the end of every shard's term that has begun and not ended, or zero if
	// there is none. It never moves back under a term.
	Deadline time.Duration
	// Wake is when the machine next needs an event. It replaces the previous one.
	Wake time.Duration
	// Exit, once set, ends the Run: cancel every request, close every connection. It is
	// ExitShutdown, or ExitOverrun while the work of the shards in Working goes on.
	Exit machine.Exit
}

// NoticeKind says what a Notice is about.
type NoticeKind uint8

// The first six call for action. The rest are for people.
const (
	// ClaimOpened: hold the proof-of-life file for ClaimID before sending anything.
	// Several claims may be open at once, also on one Store.
	ClaimOpened NoticeKind = iota
	// ClaimBegan: the death of ClaimID may be proven from now on, and the files of the
	// dead holders of Store may go.
	ClaimBegan
	// ClaimClosed: no work runs or will run under ClaimID; remove its file.
	ClaimClosed
	// ShardBegan: start the work of Shard, with Token, under the seat's ClaimID.
	ShardBegan
	// ShardDraining: cancel the work of Shard, as the shard is to move or the Run to end.
	// Its term goes on.
	ShardDraining
	// ShardEnded: the term of Shard is over, for Cause. Cancel the work if it still runs.
	// RetryIn is set if the work returned unasked: the shard stays, and begins again then.
	ShardEnded

	// Seated: the table now lists this replica, in the seat Store.
	Seated
	// Lost: Ended terms were lost at once, for Cause, which lies with Store and perhaps Err.
	Lost
	// Rebalanced: this replica has its share again, which is Owned shards among Replicas.
	// It has Gained and Given some since the last such notice.
	Rebalanced
	// Evicted: this replica took the seat Store from Identity, and freed its Owned shards.
	Evicted
	// Waiting: Wait has changed, and isn't NotWaiting.
	Waiting
	// Tampered: the table was deleted, garbled or put back, see Cause; Err may say more.
	// All shards stop, and begin again after a wait.
	Tampered
	// Election: Inner is a Fault, Recovered, Degraded, Tampered, Unvouched, Stretched or
	// ReleaseFailed about Store. A denied seat is a Fault.
	Election
)

// Notice is something that the machine did or learned.
type Notice struct {
	Kind         NoticeKind
	Store, Shard int
	ClaimID      string
	Token        uint64
	Cause        safety.Cause
	Err          error
	RetryIn      time.Duration
	Identity     string
	Wait         Wait
	Inner        *machine.Notice

	Ended, Owned, Gained, Given, Replicas int
}

// Reason says why a replica can have no shards yet.
type Reason uint8

// The reasons.
const (
	// NotWaiting: the replica has a seat in a table that is in force.
	NotWaiting Reason = iota
	// Unread: the group's record has yet to be read.
	Unread
	// NoTable: the record is missing, free or unreadable, and is being claimed.
	NoTable
	// PlainHolder: Holder leads a plain election on the record.
	PlainHolder
	// Settling: the table was made anew, and the owners under the old one are waited out.
	Settling
	// OtherCount: the table has Count shards, and keeps them until its last replica has left.
	OtherCount
	// NewerTable: a later release wrote the table, in a format that this one can't read.
	NewerTable
	// NoSeat: the replica is getting a seat. Err says whether that fails.
	NoSeat
	// Full: the table has no room for another replica.
	Full
)

// Wait is what a replica waits for.
type Wait struct {
	Reason Reason
	Holder string
	Count  int
	// Length is the full wait while Settling.
	Length time.Duration
}
