// Package link chooses the connections to one store (rule 3).
package link

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// Link is the connections to one store, and how fast they have answered.
type Link struct {
	t *tick.Tick
	// conn is the connection in use, or zero before the first request.
	conn uint64
	// lastSent is the last send on conn, and lastAsked that on any connection.
	lastSent, lastAsked time.Duration
	// silentSince is the first send on conn since it last answered, or Never.
	silentSince time.Duration
	// saved is set if a leader has held tries back during that silence.
	saved bool

	// others are trial connections, and former ones with requests still on them.
	others []uint64
	// trial was dialled at trialAt.
	trial   uint64
	trialAt time.Duration

	// NewestAnswered is the latest send time of any answered request. Fastest and Latest
	// are the latencies of two of them.
	NewestAnswered, Fastest, Latest time.Duration
}

// New returns a link without a connection.
func New(t *tick.Tick) Link {
	return Link{t: t, silentSince: timing.Never, trialAt: timing.LongAgo, NewestAnswered: timing.LongAgo, Fastest: timing.Never}
}

// Conn is the connection in use.
func (l *Link) Conn() uint64 { return l.conn }

// Silent allows a store that has just been slow to be as slow again. Each dial costs
// it a handshake, which it can least afford then.
func (l *Link) Silent() bool {
	patience := max(min(l.t.RetryPeriod/2, time.Second), min(l.Latest*3/2, l.t.Window/3))
	return l.silentSince <= l.t.Now-patience
}

// Period is RetryPeriod, grown towards the default while the store is silent.
func (l *Link) Period() time.Duration {
	silence := l.lastAsked - min(l.silentSince, l.lastAsked)
	return max(l.t.RetryPeriod, min(silence/4, timing.Default.RetryPeriod))
}

// Need is the sender's situation.
type Need struct {
	// Hurried is set for a candidate that others wait for, and Hopeless once its requests
	// fail and it has neither a term to save nor a release to make.
	Hurried, Hopeless bool
	// Left is what a leader has of its term, and zero for others.
	Left time.Duration
	// Busy is set if a request is out on the connection in use.
	Busy bool
	// Spread grows with the crowd that the candidate has met.
	Spread time.Duration
}

// choose says which connections a request takes: the one in use, a trial one, or both.
// A slow store keeps answering earlier requests, so only a silent one is dialled anew.
func (l *Link) choose(need Need) (current, trial bool) {
	now := l.t.Now
	// The requests of one step all go the same way.
	justDialled := l.trialAt == now
	// In a crowd, each leaves the dialling to the others most of the time.
	dialGap := min(l.t.RetryPeriod*3/4+8*need.Spread, l.t.LeaseDuration)
	// Where a quick store fails promptly, a leader saves half its tries for the end of its term.
	// They are as likely to succeed then, and an outage may be over.
	leads, ending := need.Left > 0, need.Left <= l.t.RetryPeriod*3/2
	rationed := leads && !ending && !need.Busy && l.Latest < l.t.RetryPeriod/32
	switch {
	case !l.Silent(), !need.Hurried && !justDialled && now < l.trialAt+dialGap:
		return true, false
	case leads && ending && l.saved:
		return true, true
	case rationed, !need.Hurried && !need.Busy:
		// A store that fails promptly may be overloaded, so the two take turns.
		l.saved = rationed
		trial = justDialled || l.trialAt < l.lastSent
		return !trial, trial
	case l.lastSent == now:
		return true, true
	}
	// Piling the faster retries onto a silent connection would only add load.
	return (!need.Hopeless || !need.Busy) && now >= l.lastSent+l.t.RetryPeriod*3/4, true
}

// Route returns the connections for a request, dialling as needed. Zero stands for none.
func (l *Link) Route(need Need) (conns [2]uint64) {
	now := l.t.Now
	if l.conn == 0 {
		l.conn = l.t.NextID()
	}
	current, trial := l.choose(need)
	l.lastAsked = now
	if current {
		conns[0], l.lastSent, l.silentSince = l.conn, now, min(l.silentSince, now)
	}
	if trial {
		if l.trialAt != now || !slices.Contains(l.others, l.trial) {
			l.trial, l.trialAt = l.t.NextID(), now
			l.others = append(l.others, l.trial)
		}
		conns[1] = l.trial
	}
	return conns
}

// Heard notes that conn works, and reports whether it replaces the one in use.
func (l *Link) Heard(conn uint64, sent time.Duration) (switched bool) {
	if switched = conn > l.conn && l.silentSince < sent; switched {
		l.others[slices.Index(l.others, conn)], l.conn = l.conn, conn
	}
	if conn == l.conn {
		l.silentSince, l.saved = timing.Never, false
	}
	return switched
}

// Timed notes that the store has answered a request.
func (l *Link) Timed(sent time.Duration) {
	l.NewestAnswered, l.Latest = max(l.NewestAnswered, sent), l.t.Now-sent
	l.Fastest = min(l.Fastest, l.Latest)
}

// HangUpIdle appends the other connections that aren't in use to idle, and forgets them.
func (l *Link) HangUpIdle(idle []uint64, inUse func(conn uint64) bool) []uint64 {
	if len(l.others) == 0 {
		return idle
	}
	kept := l.others[:0]
	for _, conn := range l.others {
		if inUse(conn) {
			kept = append(kept, conn)
		} else {
			idle = append(idle, conn)
		}
	}
	l.others = kept
	return idle
}
