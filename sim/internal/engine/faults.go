package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// condition is one occurrence of an event.
type condition struct {
	*spec.Event
	until   time.Duration
	latency distribution
	// busyUntil is when a queue will have served the calls so far.
	busyUntil time.Duration
	// chosen are the pods that were the leader, or a standby, when it began.
	chosen map[*pod]bool
}

// hits takes a nil server for one that doesn't matter.
func (c *condition) hits(p *pod, s *server) bool {
	switch {
	case s != nil && !c.hitsServer(s):
		return false
	case c.Who == spec.Leader || c.Who == spec.Standby:
		return c.chosen[p]
	}
	return c.Who == "" || c.Who == p.name || c.Who == p.group.Name
}

func (c *condition) hitsServer(s *server) bool {
	return (c.Lock == spec.Lock{} || c.Lock == s.lock) && c.Part.Has(s.number)
}

// inForceUntil is the end of the longest such condition, or zero.
func (w *world) inForceUntil(action spec.Action, p *pod, s *server) time.Duration {
	var until time.Duration
	for _, cond := range w.conditions {
		if cond.Do == action && cond.hits(p, s) {
			until = max(until, cond.until)
		}
	}
	return until
}

func (w *world) schedule(e *spec.Event) {
	var occur func(at time.Duration)
	occur = func(at time.Duration) {
		var restores []func()
		if e.Do == spec.Restore {
			w.at(max(at-e.By, w.now), func() {
				for _, s := range w.servers {
					restores = append(restores, s.Backup())
				}
			})
		}
		w.at(at, func() {
			w.begin(e, restores)
			if e.Every > 0 {
				occur(at + e.Every)
			}
		})
	}
	occur(e.At)
}

// begin takes a restore for each server if the event is one.
func (w *world) begin(e *spec.Event, restores []func()) {
	cond := &condition{Event: e, until: w.now + e.Lasts(), latency: newDistribution(e.Latency), chosen: w.choose(e.Who)}
	if e.Do.Lasting() && e.Lasts() == 0 {
		cond.until = never
	}
	if w.Notes || w.Trace != nil {
		w.note(cond)
	}
	w.disturb(cond.harmlessFrom(w.now, w.scenario.Duration))

	switch e.Do {
	case spec.Delete, spec.Blank, spec.Garble, spec.Restore, spec.Edit, spec.ExpireLease:
		for i, s := range w.servers {
			if !cond.hitsServer(s) {
				continue
			}
			switch {
			case e.Do != spec.Restore:
				s.meddle(e.Do)
			case i < len(restores):
				s.restore(restores[i])
			default:
				s.restore(s.empty)
			}
		}
	case spec.Rollout, spec.Rollback:
		for _, g := range w.groups {
			if e.Who != "" && e.Who != g.Name {
				continue
			}
			if e.Do == spec.Rollout {
				g.rollOut(&e.To, e.By)
			} else {
				g.rollOut(g.former, e.By)
			}
		}
	case spec.Pause, spec.Crash, spec.Restart, spec.DeadConnections, spec.ClockStep, spec.ClockDrift, spec.FailWork, spec.StepDown:
		for _, pod := range w.pods(func(p *pod) bool { return cond.hits(p, nil) }) {
			pod.suffer(cond)
		}
	case spec.Transfer:
		w.transfer(cond)
	case spec.Ineligible:
		w.bar(cond)
	default:
		w.impose(cond)
	}
}

// harmlessFrom is when an election must be able to go on in spite of it.
func (c *condition) harmlessFrom(now, end time.Duration) time.Duration {
	switch {
	case c.Do == spec.SilentWatches, c.Do == spec.SlowDrain, c.Do == spec.Deny && c.Verbs&^optionalVerbs == 0,
		c.Do == spec.Crash && c.until >= end:
		return now
	case c.Do == spec.LateWrites && c.until != never:
		return c.until + c.By
	case (c.Do == spec.Slow || c.Do == spec.SlowAdmission) && c.until != never:
		return c.until + c.Latency.P99
	}
	return c.until
}

func (w *world) pods(keep func(*pod) bool) []*pod {
	var kept []*pod
	for _, g := range w.groups {
		for _, pod := range g.pods {
			if keep(pod) {
				kept = append(kept, pod)
			}
		}
	}
	return kept
}

// choose finds every leader, or one standby. In a group of shards, either is any one replica.
func (w *world) choose(who string) map[*pod]bool {
	if who != spec.Leader && who != spec.Standby {
		return nil
	}
	found := w.pods(func(p *pod) bool {
		return p.process != nil && (p.process.working() == (who == spec.Leader) || who == spec.Standby && p.release.Shards != 0)
	})
	if len(found) > 0 && (who == spec.Standby || found[0].release.Shards != 0) {
		found = []*pod{found[w.random.IntN(len(found))]}
	}
	chosen := make(map[*pod]bool, len(found))
	for _, pod := range found {
		chosen[pod] = true
	}
	return chosen
}

// impose puts a condition in force for the calls that are sent while it lasts.
func (w *world) impose(cond *condition) {
	w.conditions = append(w.conditions, cond)
	lift := func() {
		w.conditions = slices.DeleteFunc(w.conditions, func(c *condition) bool { return c == cond })
	}
	w.at(cond.until, func() {
		// Newcomers to a queue still wait for its backlog.
		w.disturb(cond.busyUntil)
		if cond.busyUntil > w.now {
			w.at(cond.busyUntil, lift)
		} else {
			lift()
		}
	})
	for _, s := range w.servers {
		switch {
		case cond.Do == spec.Fail && cmp.Or(cond.Share, 1) == 1:
			s.breakStreams(func(p *process) bool { return cond.hits(p.pod, s) })
		case cond.Do == spec.SilentWatches:
			for _, stream := range s.streams {
				stream.silent = stream.silent || cond.hits(stream.opener.from.pod, s)
			}
		}
	}
}

func (pod *pod) suffer(cond *condition) {
	now, p := pod.group.now, pod.process
	switch {
	case cond.Do == spec.ClockStep:
		const furthest = 20 * spec.MaxDuration
		pod.clock.offset = min(max(pod.clock.offset+cond.By, -furthest), furthest)
	case cond.Do == spec.ClockDrift:
		if pod.clock.setDrift(now, cond.Rate); p != nil {
			p.candidate.Drifts(cond.Rate)
			p.setAlarm(p.alarm)
			p.program.clockChanged()
		}
	case p == nil:
	case cond.Do == spec.Pause:
		p.pausedUntil = max(p.pausedUntil, cond.until)
		p.program.paused()
	case cond.Do == spec.Crash:
		p.exit("crashed", cond.Lasts())
	case cond.Do == spec.Restart:
		p.terminate()
	case cond.Do == spec.FailWork:
		if r, ok := p.program.(*replica); ok {
			p.after(0, r.failWork)
		}
	case cond.Do == spec.StepDown:
		if n, ok := p.program.(*native); ok {
			p.after(0, n.stepDown)
		}
	case cond.Do == spec.DeadConnections:
		p.deadConn, p.deadUntil = p.lastConn, max(p.deadUntil, cond.until)
	}
}

func (s *server) meddle(action spec.Action) {
	switch action {
	case spec.Edit:
		s.Edit()
		return
	case spec.ExpireLease:
		if s.etcd != nil {
			s.etcd.Expire()
		}
		return
	}
	s.history.Tampered(s.now, action)
	switch action {
	case spec.Delete:
		s.Delete()
	case spec.Blank:
		s.Blank()
	default:
		s.Garble("garbage " + strconv.Itoa(int(s.history.Epoch())))
	}
}

// restore includes the restart of the server, which ends its watches.
func (s *server) restore(putBack func()) {
	s.history.Tampered(s.now, spec.Restore)
	s.breakStreams(func(*process) bool { return true })
	putBack()
	s.history.Changed(s.now, s.Get())
	if s.etcd != nil && s.etcd.Lease() != 0 {
		s.startLease()
	}
}

func (w *world) note(cond *condition) {
	note := judge.Note{At: w.now, Until: cond.until, Action: cond.Do}
	who, lock := "every pod", "every lock"
	if cond.Who != "" {
		note.Pods = []string{}
		for _, pod := range w.pods(func(p *pod) bool { return cond.hits(p, nil) }) {
			note.Pods = append(note.Pods, pod.name)
		}
		if who = cond.Who; who == spec.Leader || who == spec.Standby {
			who = "the " + who + " (" + cmp.Or(strings.Join(note.Pods[:min(len(note.Pods), 5)], ", "), "there is none") + ")"
		}
	}
	if cond.Lock != (spec.Lock{}) || len(w.report.Locks) == 1 {
		only := w.server(cmp.Or(cond.Lock, w.servers[0].lock)).history
		note.Locks, lock = []*judge.Lock{only}, only.Name
	}
	note.Text = cond.Describe(who, lock)
	w.report.Notes = append(w.report.Notes, note)
	if w.Trace != nil {
		w.trace("event", "%s", note.Text)
	}
}
