// Package machine makes every decision of an election. It has no goroutine,
// clock, I/O or global randomness, so the same code runs in an Elector and in
// the simulator. docs/architecture.md numbers the rules that comments cite.
//
// A step first records what its event says, and then works out from the state
// alone what is due. No decision depends on which event prompted it.
package machine

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Machine is one candidate during one Run.
type Machine struct {
	cfg    Config
	window time.Duration
	random rand.PCG
	now    Now
	out    Output

	members []member
	pending []pending
	// serial numbers requests, connections and writes.
	serial uint64

	// holderPrefix starts the holder of every claim of this Run, and no other.
	holderPrefix string
	claims       uint64
	// claim is the one being acquired or renewed, or nil.
	claim     *claim
	lastToken uint64
	manners   manners
	waiting   waitingFor

	term term

	// exit is how the Run will end once the work has returned.
	exit    Exit
	leaveBy time.Duration
}

// member is the state of the election in one store. Every rule applies to each
// member on its own.
type member struct {
	index int
	view
	founding
	hold  hold
	link  link
	watch watch
	fault fault

	lastRead, readAt time.Duration
	lastRelease      attempt
	// unsure is set while an acquire may have been applied unseen.
	unsure bool
	// pauseUntil comes from Retry-After.
	pauseUntil time.Duration
	overlap    overlap
	stamps     stamps
}

// New returns a machine that starts with its first step.
func New(cfg Config) *Machine {
	m := &Machine{cfg: cfg, window: cfg.Window(), members: make([]member, cfg.Members), leaveBy: Never}
	m.random.Seed(cfg.Seed, ^cfg.Seed)
	m.holderPrefix = fmt.Sprintf("%s_%014x", cfg.Identity, m.random.Uint64()>>8)
	m.manners.takeAt = Never
	for i := range m.members {
		m.members[i] = member{index: i, view: view{stale: true}, link: newLink(), lastRead: longAgo}
	}
	m.recall(cfg.Memory)
	return m
}

// longAgo is before every event, and far enough from overflow to be added to.
const longAgo = -Never / 2

// Step takes the time and one event. It must not be called after an Exit.
func (m *Machine) Step(now Now, event Event) *Output {
	m.now = now
	out := &m.out
	out.Notices, out.Requests, out.Cancel, out.HangUp = out.Notices[:0], out.Requests[:0], out.Cancel[:0], out.HangUp[:0]
	out.Wake = Never

	// Before the event is looked at: a reply that was held up by a pause must
	// not carry the term across a gap in which it was invalid.
	if m.term.valid && (now.Mono >= out.Deadline || event.Kind == Expired) {
		m.lapse()
	}
	switch event.Kind {
	case Reply:
		m.replied(&event)
	case Sight:
		m.sighted(&event)
	case Shutdown:
		m.shutdown()
	case WorkReturned:
		m.workReturned()
	case Wake, Expired:
	}
	m.advance()
	return out
}

func (m *Machine) advance() {
	m.expireRequests()
	m.checkClaim()
	m.withdraw()
	if m.claim == nil && !m.term.working && m.exit == Running {
		m.campaign()
	}
	if m.claim != nil {
		m.pursueClaim()
	}
	for i := range m.members {
		mb := &m.members[i]
		m.giveBack(mb)
		m.read(mb)
		m.keepWatch(mb)
		m.lookBack(mb)
		m.probe(mb)
		m.thin(mb)
		m.hangUpIdle(mb)
	}
	m.followTerm()
	m.leave()
	for i := range m.pending {
		m.wakeAt(m.pending[i].sent + m.window)
	}
}

// due reports whether t has come, and otherwise asks to be woken then.
func (m *Machine) due(t time.Duration) bool {
	if t <= m.now.Mono {
		return true
	}
	m.wakeAt(t)
	return false
}

func (m *Machine) wakeAt(t time.Duration) { m.out.Wake = min(m.out.Wake, t) }

func (m *Machine) notify(n Notice) { m.out.Notices = append(m.out.Notices, n) }

func (m *Machine) notifyAbout(mb *member, n Notice) {
	n.Member, n.Seen = mb.index, mb.seen
	m.notify(n)
}

func (m *Machine) nextSerial() uint64 {
	m.serial++
	return m.serial
}

// jitter draws a duration below limit.
func (m *Machine) jitter(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(m.random.Uint64() % uint64(limit))
}

// Phase is the stage that the Run is in.
func (m *Machine) Phase() Phase {
	switch {
	case m.term.valid:
		return Leading
	case m.term.working:
		return Stopping
	case m.exit != Running:
		return Leaving
	case m.claim != nil:
		return Claiming
	default:
		return Standby
	}
}

// Member is what is known about member i.
func (m *Machine) Member(i int) MemberView {
	mb := &m.members[i]
	return MemberView{Seen: mb.seen, Own: mb.own, HolderSince: mb.holderSince, Err: mb.fault.err}
}
