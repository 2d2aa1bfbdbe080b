package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

var errLeaseEnded = errors.New("the native lease has ended")

// nativeLease carries a session or a guard key.
type nativeLease struct {
	id        uint64
	ttl, ends time.Duration
	ended     bool
	// confirmed is the send of the last keep-alive whose answer reached its owner.
	confirmed time.Duration
}

// admitSessions readies a lock that a release on the concurrency package uses. Only
// there is the guard key of any consequence, and simulated.
func (s *server) admitSessions() {
	if s.sessions = slices.ContainsFunc(s.scenario.Releases(), func(r *spec.Release) bool { return r.Concurrency && r.Locks[0] == s.lock }); s.sessions {
		s.waiting = map[uint64]*session{}
	}
}

func (s *server) grant(ttl time.Duration) *nativeLease {
	s.grants++
	l, late := &nativeLease{id: s.grants, ttl: ttl, ends: s.now + ttl, confirmed: timing.LongAgo}, s.upTo(expirySweep)
	var check func()
	check = func() {
		if s.now < l.ends {
			s.at(l.ends+late, check)
		} else {
			s.revoke(l)
		}
	}
	s.at(l.ends+late, check)
	return l
}

func (s *server) revoke(l *nativeLease) {
	l.ended = true
	s.etcd.Revoke(l.id)
}

func (s *server) keepAlive(l *nativeLease) error {
	if l.ended || s.now >= l.ends {
		return errLeaseEnded
	}
	l.ends = s.now + l.ttl
	return nil
}
