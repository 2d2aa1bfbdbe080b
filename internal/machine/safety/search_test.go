package safety

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

// budget bounds what all candidates do together. Reads and time have no bound.
type budget struct{ writes, claims, deletions, crashes int }

// bounds describe one search.
type bounds struct {
	name string
	// leases has the timings of each candidate.
	leases []timing.Timings
	budget
	// stores defaults to one.
	stores int
	// led starts with the first candidate in a term, which costs no budget.
	led bool
	// cutOff keeps it from hearing and sending, on its longest lease, and partial gives the others just the first store.
	cutOff, partial, etcd bool
	// shows lists the planted bugs that must be found here.
	shows []string
}

// search tries every order of every call of the package, with no pacing at all. A pause
// is time passing while a process does nothing, and a lost request one that never lands.
type search struct {
	bounds
	encoder encoder
	seen    map[uint64]struct{}
	queue   []*node
	// from is the state being expanded.
	from *node
}

type node struct {
	*world
	parent *node
	who    int
	action string
}

// run returns the number of states, and the shortest story of a violation if there is one.
func (b bounds) run() (states int, story string) {
	b.stores = max(b.stores, 1)
	s := &search{bounds: b, seen: map[uint64]struct{}{}}
	start := world{left: b.budget}
	for i := range b.stores {
		start.stores[i] = store{Observation: driver.Observation{Record: driver.Record{State: driver.Released}, Origin: "0"}}.commit()
	}
	for i, t := range b.leases {
		if start.processes[i] = newProcess(i, 0, t, b.stores); b.partial && i > 0 {
			start.processes[i] = newProcess(i, 0, t, 1)
		}
	}
	if b.led {
		start.elect(b.stores, b.cutOff)
	}
	for s.reach(&start, -1, "start"); len(s.queue) > 0; {
		s.from, s.queue[0], s.queue = s.queue[0], nil, s.queue[1:]
		if s.from.violation != "" {
			return len(s.seen), s.from.story()
		}
		s.expand(s.from.world)
		s.from.world = nil
	}
	return len(s.seen), ""
}

func (w *world) elect(stores int, stretched bool) {
	p, lease := w.processes[0], time.Duration(0)
	if stretched {
		lease = p.timings.MaxLeaseDuration
	}
	for k := range stores {
		p.View(k).Watched(now, Query{}, false, w.stores[k].history[0])
	}
	p.Open(time.UnixMicro(0))
	for k := range stores {
		written, _ := p.View(k).Acquire(now, lease)
		w.stores[k], _ = w.stores[k].apply(&flight{Write: written}, false)
		p.View(k).Answered(now, written.Query, w.stores[k].history[1])
	}
	p.wrote = true
	w.begin(p, true)
	w.judge(0)
}

func (w *world) begin(p *process, ordered bool) bool {
	unbroken := p.Unbroken()
	if !p.Begin(now) {
		return false
	}
	if unbroken && p.succeeded {
		w.violation = "a gate would pass an old write after another's term"
	}
	for i, other := range w.processes {
		if other != nil && other != p && other.Unbroken() {
			w.processes[i] = other.clone()
			w.processes[i].succeeded = true
		}
	}
	p.succeeded = false
	if token := p.Claim().Token; token <= w.lastToken && ordered {
		w.violation = "a token is out of order"
	} else if w.lastToken = token; p.busyUntil > now {
		w.violation = "its last work still runs"
	}
	if p.deadline = timing.Never; w.left.crashes > 0 {
		p.provable = p.Claim().Holder
	}
	return true
}

func (n *node) story() string {
	lines := []string{n.violation}
	for ; n != nil; n = n.parent {
		lines = append(lines, fmt.Sprintf("%c %s", "-abc"[n.who+1], n.action))
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

func (s *search) reach(w *world, who int, action string) {
	hash := w.hash(&s.encoder)
	if _, known := s.seen[hash]; !known || w.violation != "" {
		s.seen[hash] = struct{}{}
		kept := *w
		s.queue = append(s.queue, &node{&kept, s.from, who, action})
	}
}

// act tries something on a copy of process i, and keeps the result if do says so.
func (s *search) act(w world, i int, action string, do func(*world, *process) bool) {
	w.processes[i] = w.processes[i].clone()
	if do(&w, w.processes[i]) {
		w.judge(i)
		s.reach(&w, i, action)
	}
}

// judge knows only the deadlines that terms were given, and that work may take a stop
// margin longer unless it has returned.
func (w *world) judge(i int) {
	p := w.processes[i]
	if p.Leading() && p.Deadline() != p.deadline {
		if p.deadline <= now && p.Deadline() > now {
			w.violation = "a lapsed term was revived"
		} else if p.Deadline() < p.deadline && p.deadline != timing.Never && p.deadline > now {
			w.violation = "a deadline was taken back"
		}
		p.deadline = p.Deadline()
		p.busyUntil = max(p.busyUntil, p.deadline+p.timings.StopMargin())
	}
	for j, other := range w.processes {
		if j != i && other != nil && p.busyUntil > now && other.busyUntil > now {
			w.violation = "two are at work"
		}
	}
}

func (s *search) expand(w *world) {
	later := *w
	for i := range s.leases {
		later.processes[i] = w.processes[i].clone()
		later.processes[i].age()
	}
	s.reach(&later, -1, "time passes")

	for i := range w.flights {
		s.land(*w, i)
	}
	for k := range s.stores {
		if next := *w; w.left.deletions > 0 && w.stores[k].State != driver.Absent {
			next.stores[k] = w.stores[k].deleted()
			next.left.deletions--
			s.reach(&next, -1, "the record is deleted")
		}
		if next, expired := *w, *w.stores[k]; expired.Alive {
			expired.Alive = false
			next.stores[k] = expired.commit()
			s.reach(&next, -1, "the alive key expires")
		}
	}
	for i := range s.leases {
		if i == 0 && s.cutOff {
			continue
		}
		s.lead(w, i)
		for k := 0; k < len(w.processes[i].views) && !w.spent(w.processes[i]); k++ {
			s.hear(w, i, k)
			s.write(w, i, k)
		}
	}
}

func (s *search) land(w world, i int) {
	f := w.flights[i]
	w.flights = slices.Delete(slices.Clone(w.flights), i, i+1)
	next, applied := w.stores[f.store].apply(f, s.etcd)
	if !applied {
		// A refusal tells the package nothing, so it is like a write that never lands.
		return
	}
	w.stores[f.store] = next
	// A newcomer would start at once.
	if f.op == release && slices.ContainsFunc(w.processes[:len(s.leases)], func(p *process) bool { return p.busyUntil > now }) && s.stores == 1 {
		w.violation = "the lock was released under somebody's work"
	}
	s.reach(&w, f.from, "has a write applied")
}

// hear lets any state that the store was ever in arrive at any time, which covers replies
// and watch events that are delayed, repeated, reordered or lost.
func (s *search) hear(w *world, i, k int) {
	stored := w.stores[k]
	for _, seen := range stored.history {
		s.act(*w, i, "sees a state", func(_ *world, p *process) bool {
			p.View(k).Watched(now, Query{}, false, seen)
			return true
		})
	}
	// Kubernetes gives no revision with a 404.
	if stored.State == driver.Absent && !s.etcd {
		s.act(*w, i, "reads a 404", func(_ *world, p *process) bool {
			p.View(k).Answered(now, p.View(k).Ask(now), &driver.Observation{Record: stored.Record})
			return true
		})
	}
	for _, f := range stored.silent {
		if f.from == i && f.life == w.processes[i].life {
			s.act(*w, i, "hears that a renewal succeeded", func(_ *world, p *process) bool {
				p.View(k).Renewed(now, f.Query, &stored.Observation)
				return true
			})
		}
	}
	if claimed := w.processes[i].View(k).Unvouched(now); claimed != nil && claimed.Revision == stored.founder {
		s.act(*w, i, "looks back", func(_ *world, p *process) bool {
			p.View(k).LookedBack(now, claimed, stored.founding)
			return true
		})
	}
	for _, other := range w.processes {
		if other != nil && other.dead != "" && w.processes[i].View(k).Seen() != nil {
			s.act(*w, i, "finds proof of a death", func(_ *world, p *process) bool {
				p.View(k).ProvenDead(other.dead)
				return true
			})
		}
	}
}

func (s *search) write(w *world, i, k int) {
	send := func(op operation, action string, write func(*View) (Write, bool)) {
		s.act(*w, i, action, func(w *world, p *process) bool {
			written, allowed := write(p.View(k))
			w.flights = append(slices.Clip(w.flights), &flight{Write: written, op: op, from: i, store: k, life: p.life})
			w.left.writes--
			p.wrote = p.Claiming()
			return allowed
		})
	}
	if w.left.writes == 0 {
		return
	}
	send(acquire, "sends an acquire", func(v *View) (Write, bool) { return v.Acquire(now, 0) })
	send(renew, "sends an overlapping renewal", func(v *View) (Write, bool) { return v.Renew(now, 0, true) })
	// With a fixed lease, an overlapping write can do all that an exact one can, and land later still.
	if longest := s.leases[i].MaxLeaseDuration; longest != 0 {
		send(renew, "sends a short renewal", func(v *View) (Write, bool) { return v.Renew(now, 0, false) })
		send(renew, "sends a long renewal", func(v *View) (Write, bool) { return v.Renew(now, longest, false) })
	}
	send(release, "sends a release", func(v *View) (Write, bool) { return v.Release(now, true) })
}

func (s *search) lead(w *world, i int) {
	// Of candidates that are alike, it doesn't matter which is first.
	inTurn := i == 0 || s.leases[i] != s.leases[i-1] || w.processes[i-1].claims+uint64(w.processes[i-1].life) > 0
	if w.left.claims > 0 && w.left.writes > 0 && inTurn {
		s.act(*w, i, "opens a claim", func(w *world, p *process) bool {
			w.left.claims--
			// A claim that is opened before any store is free is as good as one opened later.
			_, reason := p.View(0).TakeableAt(now)
			p.wrote = false
			return reason == Free && p.Open(time.UnixMicro(0))
		})
	}
	if w.processes[i].wrote {
		s.act(*w, i, "closes its claim", func(_ *world, p *process) bool {
			p.Close()
			p.wrote = false
			return true
		})
		// A deletion may take the only copy of a token with it.
		s.act(*w, i, "begins a term", func(w *world, p *process) bool { return w.begin(p, w.left.deletions == s.deletions) })
	}
	if w.processes[i].Working() {
		s.act(*w, i, "sees its work return", func(_ *world, p *process) bool {
			p.WorkReturned()
			p.busyUntil, p.wrote = now, p.wrote && p.Claiming()
			return true
		})
	}
	if w.left.crashes > 0 {
		s.act(*w, i, "crashes and starts again", func(w *world, p *process) bool {
			w.left.crashes--
			w.processes[i] = newProcess(i, p.life+1, p.timings, len(p.views))
			w.processes[i].dead = p.provable
			return true
		})
	}
}
