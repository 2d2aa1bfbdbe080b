package driver

import (
	"math"
	"strings"
	"time"
)

// State says what kind of record a store holds.
type State uint8

// Only Absent and Released can be taken without a wait, so a store that is in
// doubt reports one of the others.
const (
	// Garbled is a record that can't be parsed.
	Garbled State = iota
	// Absent is no record at all, though an empty object may stand in its place.
	Absent
	// Held is a record that names a holder.
	Held
	// Released is a record that its holder gave up.
	Released
	// Blanked is a record without a holder and without a sign that the holder
	// gave it up. The holder may not know.
	Blanked
)

func (s State) String() string {
	switch s {
	case Absent:
		return "absent"
	case Held:
		return "held"
	case Released:
		return "released"
	case Blanked:
		return "blanked"
	default:
		return "garbled"
	}
}

// Record is the part of a stored object that belongs to the election.
type Record struct {
	State State
	// Holder is the holder as stored, and empty unless State is Held.
	Holder string
	// Native is set if leasehold wrote this holder, which then has the form of
	// Claim.Holder.
	Native bool
	// Seq is the Write.Seq that left a Native record as it is.
	Seq uint64
	// Token is the newest stored fencing token. It outlives releases and other
	// libraries' terms, and is reported in every State where it can be read.
	Token uint64
	// Duration is how long the writer asks others to wait.
	Duration time.Duration
	// MaxDuration is the Claim.MaxDuration of leasehold's last write. Like Token,
	// it is reported in every State where it can be read.
	MaxDuration time.Duration
	// Transitions counts changes of holder.
	Transitions int64
	// Acquired and Renewed come from the writer's clock. They are shown and
	// compared with each other, never with a clock.
	Acquired, Renewed time.Time
	// Card is the Claim.Card of a Native holder, and otherwise zero.
	Card Card
	// Data is the Write.Data of leasehold's last write, as it is stored now.
	Data string
	// Rest tells apart two different records whose other fields are equal, such
	// as two garbled ones.
	Rest string
}

// Equal reports whether nothing that belongs to the election has changed.
func (r *Record) Equal(o *Record) bool {
	return r.Seq == o.Seq && r.State == o.State && r.Holder == o.Holder && r.Native == o.Native &&
		r.Token == o.Token && r.Duration == o.Duration && r.MaxDuration == o.MaxDuration &&
		r.Transitions == o.Transitions && r.Acquired.Equal(o.Acquired) && r.Renewed.Equal(o.Renewed) && r.Rest == o.Rest &&
		r.Data == o.Data && r.Card == o.Card
}

// Identity is the holder as people know it, without the id of its claim.
func (r *Record) Identity() string {
	identity, _ := r.split()
	return identity
}

// ClaimID is the id of a Native holder's claim, and otherwise empty.
func (r *Record) ClaimID() string {
	_, id := r.split()
	return id
}

func (r *Record) split() (identity, id string) {
	if i := strings.LastIndexByte(r.Holder, '_'); r.Native && i >= 0 {
		return r.Holder[:i], r.Holder[i+1:]
	}
	return r.Holder, ""
}

// Observation is a store's state at one instant. It is never modified.
type Observation struct {
	Record

	// Alive is set while the store vouches for the holder, which may then renew
	// without changing the record. No wait runs meanwhile. It may only turn
	// true together with a change of the record.
	Alive bool
	// AliveLag is how long the store may go on vouching for a holder that has
	// died. Zero means unknown.
	AliveLag time.Duration

	// Request is the one beside the record, or nil if there is none that can be parsed.
	Request *Request
	// Warning is what a successful write had to leave out, and why. It is logged
	// once.
	Warning error

	// Revision orders observations that arrive out of order: a later state has
	// a greater one, unless the store was restored. Zero means unknown, and is
	// only for a record that is Absent. Safety never rests on it.
	Revision uint64

	// Origin changes when the object is deleted and made anew, if the store can
	// tell. It is empty while there is no object.
	Origin string

	// Object is the backend's own, for the writes that are based on this
	// observation.
	Object []byte
}

// Past is what came before a missing record. Its zero value vouches that there was
// nothing.
type Past struct {
	// Used is set if there was a record, or any sign of one such as a deletion.
	Used bool
	// Token and Duration are the greatest that those records had. A
	// MaxDuration counts as a duration.
	Token    uint64
	Duration time.Duration
}

// Note adds a state that the lock was in, or was deleted in.
func (p *Past) Note(r *Record) {
	p.Used = true
	if r.Token <= maxBelievedToken {
		p.Token = max(p.Token, r.Token)
	}
	for _, d := range [...]time.Duration{r.Duration, r.MaxDuration} {
		if d <= MaxPastDuration {
			p.Duration = max(p.Duration, d)
		}
	}
}

// Deleting a record is the way to be rid of an absurd token or duration, so these
// don't outlive it.
const (
	maxBelievedToken = math.MaxInt64
	// MaxPastDuration is the longest duration that is waited out after its record has gone.
	MaxPastDuration = 24 * time.Hour
)

// Claim is one attempt to lead. Its Holder, Token, Acquired and Card are the same in
// all writes of that attempt, except that a release has no Card.
type Claim struct {
	// Holder is the identity, an underscore and an id of lower-case hexadecimal
	// digits that no other claim has.
	Holder string
	Token  uint64
	// Duration is how long others must wait. A store may round it up.
	Duration time.Duration
	// MaxDuration is the most that Duration may stretch to, and zero unless the
	// holder stretches. A store keeps it with every write, on the terms of
	// Conn.Renew, or else never reports it; no lease stretches there.
	MaxDuration time.Duration
	// Period is the time until the next renewal of a healthy leader.
	Period   time.Duration
	Acquired time.Time
	Card     Card
}

// Frequent reports whether renewals come too often for each to be given a whole
// second of its own, by a store whose other readers compare whole seconds.
func (c *Claim) Frequent() bool { return c.Period <= time.Second }

// MaxData is the most bytes that Write.Data has.
const MaxData = 200_000

// Write is one request to change a record.
type Write struct {
	Claim

	// Seq is greater than zero and differs in each write of a claim.
	Seq uint64

	// Time is the renewal time to store. Within a claim it rises with Seq, at
	// least as fast as real time does on average.
	Time time.Time

	// Overlap says that the basis may be out of date, because other writes of
	// this claim are unanswered. The write should then depend on nothing but
	// the holder. If the claim has a MaxDuration, Duration then equals it.
	Overlap bool

	// Inherited says that Duration passes on the wait for an earlier record, and is at
	// least a second more than this claim counts on. A store must add no margin to it,
	// or the wait would grow with each deletion.
	Inherited bool

	// Basic says that the store answered an earlier write with an Optional
	// DeniedError, and must do without that permission. Overlap is then unset.
	Basic bool

	// Data is printable ASCII that replaces the record's Data. It is empty except in
	// an Acquire on a Family, whose claim is then never renewed.
	Data string
}
