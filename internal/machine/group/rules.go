package group

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// This file has all that one valid term for each shard rests on, beyond the promise of a
// seat's own election. The rest of the package says when to do what it allows.

// view is what a replica knows of the group's record.
type view struct {
	decode func(*driver.Record) (*Table, error)
	seen   *driver.Observation
	// table is nil unless seen has one that follows from all before it. err then says why.
	table *Table
	err   error
	// changes counts the revisions that seen has gone through.
	changes uint64
	// No table with an Epoch up to void will do any more.
	maxToken, void uint64
	// longest is the longest lease that any replica is known to have had.
	longest time.Duration
	// No term outlasts deadline, and none begins before trustedAt. epochAt is the first
	// sight of the table's Epoch.
	deadline, trustedAt, epochAt time.Duration
}

// query is the context of a read or write. The zero value is that of any other sight.
type query struct {
	linearizable bool
	changes      uint64
	// until is a window after its send.
	until time.Duration
}

var (
	errRewound = errors.New("the table of shards has gone back to an earlier state")
	errToken   = errors.New("the table of shards has an absurd token")
)

// observe takes in a state of the record, and says whether that was the end of the table.
func (v *view) observe(now time.Duration, q query, next *driver.Observation) (tampering safety.Cause) {
	prev, had, wasGroups := v.seen, v.table, v.isGroups()
	if next.Token <= math.MaxInt64 {
		v.maxToken = max(v.maxToken, next.Token)
	}
	if next.MaxDuration <= driver.MaxPastDuration {
		v.longest = max(v.longest, next.MaxDuration)
	}
	older := prev != nil && next.Revision < prev.Revision
	// Only a restored store gives an earlier state to a question asked since the later arrived.
	late := older && (!q.linearizable || q.changes != v.changes)
	if !late {
		v.believe(next)
	}
	if v.table != nil && (v.seen.Token < v.maxToken || v.table.Epoch <= v.void || older && !late && v.table != had) { // bug:overlook-a-restored-table
		v.table, v.err = nil, errRewound
	}
	// A renewed seat says nothing of the table, which may be gone behind a stalled watch.
	if q.linearizable && (!late || v.sameEpoch(next)) {
		v.deadline = max(v.deadline, q.until)
	}
	// Whatever comes next may hide the damage, so the wait is kept here as well as in the store.
	changed := prev == nil || !v.seen.Equal(&prev.Record)
	if v.table == nil && (had != nil || changed && (wasGroups || v.isGroups())) || wentBack(prev, v.seen) {
		v.trustedAt = now + v.longest
	}
	switch {
	case v.table != nil && (had == nil || had.Epoch != v.table.Epoch):
		// Its founder may have known nothing of the table that it replaced.
		if v.void, v.epochAt = v.table.Epoch-1, now; had != nil && v.table.Settling == 0 {
			v.trustedAt = now + v.longest
		}
	case v.table == nil && had != nil:
		v.void = v.maxToken
		return v.cause()
	}
	return 0
}

// wentBack reports whether the record was restored, or deleted, between two sights.
func wentBack(prev, next *driver.Observation) bool {
	return prev != nil && (next.Token < prev.Token || prev.Origin != "" && next.Origin != prev.Origin)
}

// isGroups reports whether the record has a table, or what is left of one.
func (v *view) isGroups() bool { return v.seen != nil && !errors.Is(v.err, ErrNoTable) }

func (v *view) believe(next *driver.Observation) {
	prev := v.seen
	if v.seen = next; prev == nil || next.Revision != prev.Revision {
		v.changes++
	}
	if prev != nil && next.Equal(&prev.Record) {
		return
	}
	if v.table, v.err = v.decode(&next.Record); v.table == nil {
		return
	}
	v.longest = max(v.longest, v.table.longestLease())
	if next.Token > math.MaxInt64 || v.table.Epoch > next.Token {
		v.table, v.err = nil, errToken
	}
}

func (v *view) sameEpoch(other *driver.Observation) bool {
	t, _ := v.decode(&other.Record)
	return t != nil && v.table != nil && t.Epoch == v.table.Epoch
}

func (v *view) cause() safety.Cause {
	switch {
	case v.seen.State == driver.Absent:
		return safety.Deleted
	case errors.Is(v.err, errRewound):
		return safety.Rewound
	}
	return safety.Overwritten
}

// replacement is the table to put in place of a spoilt one. Everybody who sees it waits,
// newcomers too, and from then on no read can extend a term under the old.
func (v *view) replacement(count int, token uint64) *draft {
	d := newDraft(count, token)
	d.Settling = v.longest // bug:replace-the-table-without-a-wait
	return d
}

// settledAt is when the table's Settling may be cleared.
func (v *view) settledAt() time.Duration { return v.epochAt + v.table.Settling }

// nextToken is that of a write. The clock carries tokens across a record that was lost.
func (v *view) nextToken(wall time.Time) uint64 {
	token := uint64(max(wall.UnixMicro(), 0))
	token = max(token, v.maxToken+1) // bug:table-token-from-the-clock
	return token
}

// holds reports whether the election's term is valid now. No plain leader works while the
// founder holds the group's record.
func (e *election) holds(now time.Duration) bool { return e != nil && now < e.deadline }

// mayEvict reports whether the table lists a claim that e has displaced, and that has stopped for good.
func (m *Machine) mayEvict(e *election) bool {
	if !e.holds(m.t.Now) { // bug:evict-without-the-seat
		return false
	}
	listed := m.view.table.Seat(e.store)
	return listed != nil && listed.ClaimID != e.claimID && m.t.Due(e.past.stoppedAt(listed))
}

// past is what an election knows of the claims that had its seat before.
type past struct {
	// met has the last few that it saw in the record.
	met []string
	// The record had the open claim at oustedAt, in answer to a request that was sent while the
	// table listed ousted. So that one can't renew any more.
	open, ousted string
	oustedAt     time.Duration
}

// stoppedAt is when the listed claim is over, given a term on its seat. An election waits out any
// holder that it has met. One that it never saw may have been deleted with a longer lease than
// anybody waited for, which only the table still knows.
func (p *past) stoppedAt(listed *Seat) time.Duration {
	if slices.Contains(p.met, listed.ClaimID) { // bug:evict-a-stranger-at-once
		return 0
	}
	if p.ousted != listed.ClaimID {
		return never
	}
	return p.oustedAt + listed.Lease
}

func (p *past) meet(claimID string) {
	const most = 8
	if claimID != "" && !slices.Contains(p.met, claimID) {
		p.met = append(p.met[max(len(p.met)+1-most, 0):], claimID)
	}
}

// answered takes the reply to a request that was sent while the table had listed for the seat.
func (p *past) answered(now time.Duration, listed string, seen *driver.Observation) (news bool) {
	if news = listed != p.ousted && listed != "" && seen.ClaimID() == p.open; news {
		p.ousted, p.oustedAt = listed, now
	}
	return news
}

// mayFound reports whether a first table may be written over the founder's claim.
func (m *Machine) mayFound() bool {
	return m.founder.holds(m.t.Now) && m.view.seen.ClaimID() == m.founder.claimID && m.t.Due(m.view.trustedAt) // bug:found-without-the-claim
}

// fits reports whether the table has this replica's count, or may be given it because
// nobody works under the old.
func (m *Machine) fits() bool {
	return m.view.table.Count() == len(m.shards) || len(m.view.table.Seats) == 0 // bug:change-the-count-under-the-work
}

// listing is the table's entry for the term that this replica has on its seat, or nil. A
// shard belongs to that claim, never to the seat's number.
func (m *Machine) listing() *Seat {
	if m.view.table == nil || !m.seat.holds(m.t.Now) || m.view.table.Count() != len(m.shards) {
		return nil
	}
	s := m.view.table.Seat(m.seat.store)
	if s == nil {
		return nil
	}
	if s.ClaimID != m.seat.claimID { // bug:shards-belong-to-the-number
		return nil
	}
	return s
}

// deadline is the end of every shard's term.
func (m *Machine) deadline() time.Duration {
	if m.seat == nil {
		return 0
	}
	deadline := m.seat.deadline               // bug:shards-outlast-the-seat
	deadline = min(deadline, m.view.deadline) // bug:shards-outlast-the-table
	return deadline
}

// inForce reports whether terms may begin under the table.
func (m *Machine) inForce() bool {
	return m.view.table.Settling == 0 && m.t.Due(m.view.trustedAt) && m.t.Now < m.deadline()
}

// mayBegin takes an idle shard of the listing. Its token will be the record's.
func (m *Machine) mayBegin(s *shard) bool {
	return m.view.seen.Token > s.usedToken // bug:begin-under-a-used-token
}

// offer reports whether a write that is sent now may give the shard away. That write may land
// for as long as the record stays as it is, so the shard can't begin again until it has changed.
func (m *Machine) offer(s *shard) bool {
	if s.phase != idle { // bug:give-away-under-the-work
		return false
	}
	s.usedToken = m.view.seen.Token
	return true
}
