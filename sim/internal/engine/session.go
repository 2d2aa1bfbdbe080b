package engine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// session is a model of an Election of etcd's concurrency package, with LeaseDuration
// as its TTL. The process resigns once its work has drained, and exits if the session ends.
type session struct {
	*process
	server *server
	claim  *judge.Claim
	lease  *nativeLease
	// expires is when the client gives the session up. It counts from a reply.
	expires, nextBeat time.Duration
	started, running  bool
}

// A session's calls.
const (
	campaign = iota
	elected
	heartbeat
	resign
)

func newSession(p *process) *session {
	p.lastConn = 1
	return &session{process: p, server: p.members[0], claim: p.candidate.Open(p.now), nextBeat: never}
}

func (s *session) ttl() time.Duration {
	return max((s.pod.release.LeaseDuration + time.Second - 1).Truncate(time.Second), 2*time.Second)
}

func (s *session) wake() {
	now := s.reading()
	switch {
	case !s.started:
		s.started, s.expires = true, now+s.ttl()
		s.call(campaign)
	case now >= s.expires:
		s.lose()
		return
	case now >= s.nextBeat:
		s.nextBeat = now + s.ttl()/3
		s.call(heartbeat)
	}
	s.setAlarm(min(s.expires, s.nextBeat))
}

func (s *session) lose() {
	s.stopWork("its session ended", true)
	s.exit("exited, because its session ended", spec.RestartDelay)
}

func (s *session) route(id uint64) route {
	return route{client: s, from: s.process, to: s.server, conn: 1, id: id}
}

func (s *session) call(id uint64) {
	c := s.newCall()
	c.route, c.writes = s.route(id), id != heartbeat
	s.candidate.Job.Requests++
	s.send(c)
}

func (s *session) serve(c *call) {
	switch {
	case c.id == campaign && s.lease == nil:
		s.lease = s.server.grant(s.ttl())
		s.server.waiting[s.lease.id] = s
		s.server.etcd.Campaign(s.candidate.Identity, s.lease.id)
	case s.lease == nil:
	case c.id == heartbeat:
		c.err = s.server.keepAlive(s.lease)
	case c.id == resign:
		s.server.revoke(s.lease)
	}
}

// elect tells the session that has come first, if it doesn't know.
func (s *server) elect() {
	first := s.waiting[s.etcd.First()]
	if first == nil {
		return
	}
	delete(s.waiting, first.lease.id)
	s.history.Held(s.now, first.claim, driver.Held, false)
	s.push(&stream{opener: call{route: first.route(elected)}}, nil, nil)
}

func (s *session) awaits(*call) bool { return true }

func (s *session) receive(c *call) {
	switch {
	case c.id == resign:
		s.exit("shut down", spec.RestartDelay)
	case errors.Is(c.err, errLeaseEnded), c.id == campaign && c.err != nil:
		s.lose()
	case c.err != nil:
	case c.id == elected:
		s.running = !s.stopping
		s.carryOn()
	default:
		now := s.reading()
		s.expires, s.nextBeat = now+s.ttl(), now+s.ttl()/3
		s.setAlarm(s.nextBeat)
	}
}

func (s *session) carryOn() {
	if s.running && s.term == nil {
		s.beginWork(never, s.claim, 0)
	}
}

func (s *session) shutdown() {
	var drain time.Duration
	if s.running {
		drain = s.drainTime()
	}
	s.after(drain, func() {
		s.running = false
		s.stopWork("its work returned", false)
		s.call(resign)
	})
}

// paused stops the work, which runs on afterwards until the client next looks at its deadline.
func (s *session) paused() {
	s.stopWork("it was paused", false)
	s.after(0, s.carryOn)
}

func (s *session) clockChanged() {}
func (s *session) abandon()      {}
