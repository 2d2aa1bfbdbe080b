// Package judge keeps the history of a simulation and judges it. It is told who
// worked when and what the stores did, and shares no arithmetic with the machine.
package judge

import (
	"math"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Never is a time that doesn't come.
const Never = time.Duration(math.MaxInt64)

// Report is what happened in one simulation. All times are true ones, counted
// from its start.
type Report struct {
	Scenario *spec.Scenario
	// End is the scenario's duration, unless the run was cut short.
	End time.Duration
	// Calm is when the last fault was over, or Never.
	Calm time.Duration

	Candidates []*Candidate
	Terms      []*Term
	Locks      []*Lock
	Jobs       []*Job
	Notes      []Note
	// Overlaps lists the first maxListed.
	Overlaps []*Overlap
	// Violations are breaches of what leasehold promises.
	Violations []Violation
	Steps      int
}

const maxListed = 1000

// Candidate is one process.
type Candidate struct {
	Pod, Identity string
	// Group is the position of its pod's group in the scenario.
	Group   int
	Release *spec.Release
	Job     *Job
	// Priority is Deaf for one that takes no part in handovers.
	Priority int
	// Locks are those of Release.
	Locks    []*Lock
	From, To time.Duration
	// Exit says why the process ended, if it did.
	Exit string
	// Slowest and Fastest bound the drift that its clock has had.
	Slowest, Fastest float64

	sights    []sight
	handovers handovers
	// shards counts its shards that have a term.
	shards int
}

// Deaf is below every priority.
const Deaf = math.MinInt

// Native reports whether the candidate runs leasehold.
func (c *Candidate) Native() bool { return c.Release.ClientGo == 0 && !c.Release.Concurrency }

// Claim is one attempt to lead. A process of client-go makes only one.
type Claim struct {
	By     *Candidate
	Opened time.Duration
	// Takes are the latest writes with which it became each lock's holder.
	Takes []Take
	// Settle is that of its card.
	Settle time.Duration
	// knownToken is the highest that By had been shown when it opened the claim.
	knownToken uint64
}

// Take is a write that changed a lock's holder.
type Take struct {
	Lock *Lock
	At   time.Duration
	// Was is the state that it replaced, which had stood for Quiet.
	Was   driver.State
	Quiet time.Duration
	// From held the lock last, and FreedBy released it. Either may be nil.
	From, FreedBy *Claim
	// Unchecked is set if the writer never looked at who held the lock.
	Unchecked bool
	// first is when the claim first held the lock.
	first time.Duration
}

// Term is an unbroken stretch of work.
type Term struct {
	*Claim
	Token uint64
	// Shard is that of a term in Job.ShardTerms. Report.Terms has one for each time in
	// which a replica had any shard.
	Shard   int
	OfShard bool
	// Before is the shard's previous term, or nil.
	Before *Term
	// To is the latest possible end until the term is over.
	From, To time.Duration
	// Why says how it ended, and is empty if it didn't.
	Why  string
	Lost bool
}

// Job is work that only one may do at a time, and the totals for it.
type Job struct {
	Name string
	// Led and Shared are the times with at least one and at least two workers.
	Led, Shared time.Duration
	// LongestGap is the longest time without a worker, after the first began.
	LongestGap              time.Duration
	Terms, Losses, Restarts int
	Requests                int

	// ShardTerms are in the order of their starts, and Spread sums them up.
	ShardTerms []*Term
	Spread     Spread

	working []*Term
	shards  shardHistory
}

// Workers is how many were at work when the last term began.
func (j *Job) Workers() int { return len(j.working) }

// Lock is one store.
type Lock struct {
	Name  string
	Spans []Span
	// Seats are the records beside it, if it is a group's.
	Seats []*Lock

	// stored is the holder as the record has it.
	stored string
	// forGood is set while it asks for a wait that no simulation outlasts, as a table does.
	forGood bool

	holder, lastHolder, freedBy *Claim
	changedAt                   time.Duration
	tamperings                  []tampering
	nominations                 []nomination
	// newest has the highest token of the terms that were held on it.
	newest *Term
}

// Span is a time in which a lock kept its holder. It ends with the next.
type Span struct {
	From  time.Duration
	State driver.State
	// Holder is the identity.
	Holder string
}

// Note is a fault or a step of a rollout.
type Note struct {
	At, Until time.Duration
	Action    spec.Action
	// Pods and Locks are those that it hit. Nil is all.
	Pods  []string
	Locks []*Lock
	Text  string
}

// Overlap is a time in which two worked at once.
type Overlap struct {
	First, Second *Term
	Cause         Cause
}

// From is when it began.
func (o *Overlap) From() time.Duration { return o.Second.From }

// To is when it ended.
func (o *Overlap) To() time.Duration { return min(o.First.To, o.Second.To) }

// Violation is a breach of a promise.
type Violation struct {
	Rule Rule
	At   time.Duration
	Text string
}

// Rule is a promise that is checked.
type Rule string

// The rules.
const (
	OneLeader  Rule = "one-leader"
	TokenOrder Rule = "token-order"
	Recovery   Rule = "recovery"
	// Balance is broken by a group whose shards are uneven once it should have recovered.
	Balance Rule = "balance"
	// Handover is broken by a leader that steps down for nobody, leads while it is
	// ineligible, or stays beside a higher priority.
	Handover Rule = "handover"
	// Progress is broken by a machine that panics or spins.
	Progress Rule = "progress"
)
