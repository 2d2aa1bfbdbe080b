// Package machine makes every decision of an election. It has no goroutine,
// clock, I/O or global randomness, so the same code runs in an Elector and in
// the simulator. docs/architecture.md numbers the rules that comments cite.
//
// Package safety says what may be done. This package and the others below it say when,
// and a mistake in them costs time or requests, never a second leader.
//
// A step first records what its event says, and then works out from the state
// alone what is due. No decision depends on which event prompted it.
package machine

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/follow"
	"github.com/leasehold/leasehold/internal/machine/link"
	"github.com/leasehold/leasehold/internal/machine/pace"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
)

// Machine is one candidate during one Run.
type Machine struct {
	t           tick.Tick
	identity    string
	once, gated bool
	wall        time.Time
	out         Output

	candidate *safety.Candidate
	stores    []store
	pending   backlog

	stretch pace.Stretch
	// timeout is the longest window that a request could give, and lease the last one announced.
	timeout, lease time.Duration
	// incumbent is set from the start of a term until somebody else may have held the lock.
	incumbent bool

	// claimOpened is when the latest claim was.
	claimOpened time.Duration
	contention  contention
	waiting     waitingFor
	// overrunAt ends the patience with work that has lost its term, and settledAt is a
	// stop margin after that loss.
	overrunAt, settledAt time.Duration

	// card is that of the latest claim. writer marks our requests, and is zero unless Transferable.
	card         driver.Card
	writer       uint64
	turn         int64
	healthySince time.Duration
	handover     handover

	// exit is how the Run will end once the work has returned.
	exit    Exit
	leaveBy time.Duration
}

// store is the state of the election in one store of the lock. Every rule applies to
// each on its own.
type store struct {
	*safety.View
	index   int
	follow  follow.Follower
	link    link.Link
	overlap pace.Overlap
	fault   fault

	// These belong to the open claim. failures counts its acquires that failed, and
	// refused is set if another try would fail as well.
	pace     pace.Pace
	stamps   stamps
	failures int
	refused  bool

	lastRelease pace.Attempt
	lookBack    lookBack
	nomination  nomination
	renewedAt   time.Duration
	// unsure is set while an acquire may have been applied unseen.
	unsure bool
	// pauseUntil comes from Retry-After.
	pauseUntil    time.Duration
	duplicateTold bool
}

// New returns a machine that starts with its first step.
func New(cfg Config) *Machine {
	m := &Machine{
		t: tick.Tick{Timings: cfg.Timings, Lease: cfg.LeaseDuration, Window: cfg.Window()}, identity: cfg.Identity, once: cfg.Once, gated: cfg.Gated,
		stretch: pace.NewStretch(cfg.Timings), timeout: cfg.Stretched(cfg.MaxLeaseDuration).Window(), lease: cfg.LeaseDuration,
		stores: make([]store, cfg.Stores), contention: contention{takeAt: Never}, leaveBy: Never,
	}
	m.t.Random.Seed(cfg.Seed, ^cfg.Seed)
	m.healthySince, m.handover.ineligible = Never, cfg.Ineligible
	if cfg.Transferable {
		m.card, m.turn = driver.Card{Address: cfg.Address, Priority: cfg.Priority}, Turn(cfg.Identity)
		// Within what any JSON reader keeps exact.
		m.writer = cfg.Seed%(1<<52) + 1
	}
	var previous *safety.Candidate
	if cfg.Previous != nil {
		previous = cfg.Previous.candidate
		m.handover.outrankedAt, m.handover.outrankedAfter = cfg.Previous.handover.outrankedAt, cfg.Previous.handover.outrankedAfter
	}
	m.candidate = safety.New(cfg.Identity, m.t.Random.Uint64(), cfg.Timings, cfg.Stores, previous)
	for i := range m.stores {
		s, view := &m.stores[i], m.candidate.View(i)
		*s = store{View: view, index: i, follow: follow.New(&m.t, view), link: link.New(&m.t), pace: pace.New(&m.t, view, &s.overlap)}
	}
	return m
}

// Step takes the time and one event. It must not be called after an Exit.
func (m *Machine) Step(now Now, event Event) *Output {
	m.t.Now, m.t.Wake, m.wall = now.Mono, Never, now.Wall
	out := &m.out
	// What was handed out would keep old objects alive.
	clear(out.Notices)
	clear(out.Requests)
	out.Notices, out.Requests, out.Cancel, out.HangUp = out.Notices[:0], out.Requests[:0], out.Cancel[:0], out.HangUp[:0]

	if m.candidate.Lapsed(now.Mono) || m.candidate.Leading() && event.Kind == Expired {
		m.lapse()
	}
	switch event.Kind {
	case Reply:
		m.replied(&event)
	case WatchEvent:
		m.watched(&event)
	case Shutdown:
		m.shutdown()
	case WorkReturned:
		m.workReturned()
	case StepDown:
		m.stepDown(nil)
	case Ineligible, Eligible:
		m.handover.ineligible = event.Kind == Ineligible
	case Wake, Expired:
	}
	m.advance()
	out.Wake = m.t.Wake
	return out
}

func (m *Machine) advance() {
	m.followWish()
	m.expireRequests()
	m.reviewClaim()
	m.reviewTenure()
	m.reviewHandover()
	m.withdraw()
	if m.Phase() == Standby {
		m.campaign()
	}
	if m.candidate.Claiming() {
		m.pursueClaim()
	}
	m.reviewHealth()
	for i := range m.stores {
		s := &m.stores[i]
		m.giveBack(s)
		m.nominate(s)
		m.read(s)
		m.keepWatch(s)
		m.askHistory(s)
		if m.exit == Running && s.follow.ProbeDue() {
			m.emit(s, Request{Op: Probe, Basis: s.Seen()}, safety.Query{})
		}
		if len(m.pending) > mostOfStandby {
			m.thin(s)
		}
		m.out.HangUp = s.link.HangUpIdle(m.out.HangUp, m.pending.uses)
	}
	m.followTerm()
	m.leave()
	for i := range m.pending {
		m.t.WakeAt(m.pending[i].lateAt)
	}
}

func (m *Machine) notify(n Notice) { m.out.Notices = append(m.out.Notices, n) }

func (m *Machine) notifyAbout(s *store, n Notice) {
	n.Store, n.Seen = s.index, s.Seen()
	m.notify(n)
}

// Phase is the stage that the Run is in.
func (m *Machine) Phase() Phase {
	switch c := m.candidate; {
	case c.Leading():
		return Leading
	case c.Working():
		return Stopping
	case m.exit != Running:
		return Leaving
	case c.Claiming():
		return Claiming
	default:
		return Standby
	}
}

// Store is what is known about the ith store.
func (m *Machine) Store(i int) StoreView {
	s := &m.stores[i]
	return StoreView{Seen: s.Seen(), Own: s.Own(), Err: s.fault.err}
}
