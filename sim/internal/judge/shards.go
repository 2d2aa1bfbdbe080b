package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Spread sums up a job's shards.
type Spread struct {
	// Count is that of the last term. Fewest and Most are what its replicas own at the end.
	Count, Fewest, Most int
	// Moves counts the terms that began in another process than the shard's last.
	Moves int
	// LongestGap is the longest time that a shard was without a worker after it had had one,
	// and LongestHandover that of the shards that were given away.
	LongestGap, LongestHandover time.Duration
}

// shardHistory is kept from the terms alone, and knows nothing of tables.
type shardHistory struct {
	// last has each shard's latest term under the latest count.
	last []*Term
	// highest has the greatest token of all, and earlier that of the counts before.
	highest, earlier *Term
}

// On names the term's shard, if it has one.
func (t *Term) On() string {
	if !t.OfShard {
		return ""
	}
	return " on shard " + strconv.Itoa(t.Shard)
}

// LockedOut reports whether the candidate is a plain one on the record of a group.
func (c *Candidate) LockedOut() bool {
	return c.Release.Shards == 0 && slices.ContainsFunc(c.Locks, func(l *Lock) bool { return l.forGood })
}

func (l *Lock) family() []*Lock { return append([]*Lock{l}, l.Seats...) }

// BeginShard is Begin for one shard.
func (r *Report) BeginShard(now, until time.Duration, claim *Claim, shard int, token uint64) *Term {
	job := claim.By.Job
	h := &job.shards
	if count := claim.By.Release.Shards; count != len(h.last) {
		h.last, h.earlier = make([]*Term, count), h.highest
	}
	term := &Term{Claim: claim, Token: token, Shard: shard, OfShard: true, Before: h.last[shard], From: now, To: until}
	for _, other := range term.Before.validAfter(now) {
		r.overlap(other, term)
	}
	r.checkTokenAfter(cmp.Or(term.Before, h.earlier), term)
	r.checkTokenAfter(claim.By.Locks[0].newest, term)
	if h.highest == nil || token > h.highest.Token {
		h.highest = term
	}
	h.last[shard], job.ShardTerms = term, append(job.ShardTerms, term)
	claim.By.shards++
	return term
}

// validAfter looks at the shard's earlier terms too: of two that overlapped, the first may go on.
func (t *Term) validAfter(at time.Duration) (valid []*Term) {
	const furthest = 8
	for i := 0; t != nil && i < furthest; t, i = t.Before, i+1 {
		if at < t.To {
			valid = append(valid, t)
		}
	}
	return valid
}

// StopShard is Stop for one shard.
func (t *Term) StopShard(now time.Duration, why string, lost bool) {
	t.To, t.Why, t.Lost = min(t.To, now), why, lost
	t.By.shards--
}

// checkTokenAfter forgives a low token only if a record lost the higher one, and the
// candidate was never shown that.
func (r *Report) checkTokenAfter(last, term *Term) {
	if last == nil || term.Token > last.Token {
		return
	}
	for i, l := range term.By.Locks {
		forgot := slices.ContainsFunc(l.family(), func(l *Lock) bool { return l.forgotSince(0) })
		if slices.Contains(last.By.Locks, l) && (!forgot || last.By == term.By || last.Token != term.Token && term.By.sights[i].token >= last.Token) {
			r.Violate(TokenOrder, term.From, fmt.Sprintf("%s began a term%s with token %d after %s had token %d",
				term.By.Pod, term.On(), term.Token, last.By.Pod, last.Token))
		}
	}
}

func (r *Report) causeInGroup(first, second *Term) Cause {
	replica, other := first, second
	if replica.By.Release.Shards == 0 {
		replica, other = second, first
	}
	table := replica.By.Locks[0]
	take := other.take(table)
	switch {
	case !slices.Contains(other.By.Locks, table):
		return SeparateLocks
	case other.By.Release.Concurrency && other == second:
		return Unguarded
	case !other.By.Native() && other == second && take != nil && take.From != nil && take.From.By.Release.Shards != 0:
		return IgnoredTable
	case r.unawareInGroup(table, first, second):
		return Tampering
	case drifted(first.By, second.By):
		return ClockRates
	case other.By.Native():
		return Unexplained
	}
	return Outstayed
}

// unawareInGroup reports whether a record was restored and the intruder was shown no sign of
// that in the table, or the table was tampered with while not all had reason to wait for the longer lease.
func (r *Report) unawareInGroup(table *Lock, victim, intruder *Term) bool {
	restoredAt := time.Duration(-1)
	for _, l := range table.family() {
		for _, t := range l.tamperings {
			if t.action == spec.Restore {
				restoredAt = max(restoredAt, t.at)
			}
		}
	}
	s := &intruder.By.sights[slices.Index(intruder.By.Locks, table)]
	warned := table.Epoch() > 0 && s.witnessed == table.Epoch() && table.tamperings[s.witnessed-1].at >= restoredAt
	// The one that was displaced may be the second to begin, on news that was held up.
	lease := max(victim.By.Release.LongestLease(), intruder.By.Release.LongestLease())
	return restoredAt >= 0 && !warned || table.Epoch() > 0 && slices.ContainsFunc(r.Candidates, func(c *Candidate) bool {
		return c.Job == victim.By.Job && (!c.Native() || c.Release.LongestLease() < lease)
	})
}

// closeShards requires that from due on every shard has a worker, unless one leader has all.
func (r *Report) closeShards(job *Job, due time.Duration) {
	s := &job.Spread
	s.Count, job.Shared = len(job.shards.last), r.sharedTime(job)
	stalled := -1
	for _, t := range job.ShardTerms {
		if t.To = min(t.To, r.End); t.From > due && (t.Before == nil || t.Before.To < t.From) {
			stalled = t.Shard
		}
		if t.Before == nil {
			continue
		}
		gap := t.From - t.Before.To
		if s.LongestGap = max(s.LongestGap, gap); t.Before.By != t.By {
			if s.Moves++; !t.Before.Lost {
				s.LongestHandover = max(s.LongestHandover, gap)
			}
		}
	}
	s.Fewest = s.Count
	for _, c := range r.Candidates {
		if c.Job == job && c.Exit == "" && c.Release.Shards == s.Count {
			s.Fewest, s.Most = min(s.Fewest, c.shards), max(s.Most, c.shards)
		}
	}
	s.Fewest = min(s.Fewest, s.Most)
	if due >= r.End || slices.ContainsFunc(job.working, func(t *Term) bool { return t.By.Release.Shards == 0 && t.To >= r.End }) {
		return
	}
	if stalled < 0 {
		stalled = slices.IndexFunc(job.shards.last, func(t *Term) bool { return t.validAfter(r.End-1) == nil })
	}
	if stalled >= 0 {
		r.Violate(Recovery, due, fmt.Sprintf("shard %d lacked a worker after %s, though the last fault was over at %s", stalled, Stamp(due), Stamp(r.Calm)))
	} else if s.Most > s.Fewest+1 {
		r.Violate(Balance, r.End, fmt.Sprintf("replicas own from %d to %d shards, though the last fault was over at %s", s.Fewest, s.Most, Stamp(r.Calm)))
	}
}

// sharedTime is the time in which any of the listed overlaps went on.
func (r *Report) sharedTime(job *Job) (shared time.Duration) {
	var until time.Duration
	for _, o := range r.Overlaps {
		if to := min(o.To(), r.End); o.First.By.Job == job {
			shared, until = shared+max(to-max(o.From(), until), 0), max(until, to)
		}
	}
	return shared
}
