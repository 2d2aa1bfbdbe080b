package engine

import (
	"cmp"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// program is the elector that a process runs, with its work.
type program interface {
	// wake starts it, and is then called when its alarm goes off.
	wake()
	shutdown()
	// clockChanged follows a change of the clock's rate, and paused a pause.
	clockChanged()
	paused()
	// abandon frees what it holds. Nothing is called afterwards.
	abandon()
}

// process is one life of a pod's container.
type process struct {
	*world
	pod       *pod
	candidate *judge.Candidate
	members   []*server
	program   program
	// term is the work in progress, or nil.
	term *judge.Term

	dead, stopping bool
	pausedUntil    time.Duration
	// Connections up to deadConn carry nothing until deadUntil.
	lastConn, deadConn uint64
	deadUntil          time.Duration

	// alarm is on the pod's clock. queued is the true time of the entry that will
	// ring it; entries for any other time are stale.
	alarm, queued time.Duration
}

func (pod *pod) startProcess() {
	w, g := pod.group.world, pod.group
	p := &process{world: w, pod: pod, queued: never}
	p.candidate = &judge.Candidate{Pod: pod.name, Group: g.index, Identity: cmp.Or(g.Identity, pod.name), Release: pod.release, Job: g.job, Priority: judge.Deaf, From: w.now}
	if pod.release.ControllerRuntime != 0 {
		// A manager adds a UUID, so it knows no record of an earlier life for its own.
		p.candidate.Identity += "." + strconv.Itoa(len(w.report.Candidates))
	}
	for _, lock := range pod.release.Locks {
		s := w.server(lock)
		p.members, p.candidate.Locks = append(p.members, s), append(p.candidate.Locks, s.history)
	}
	p.candidate.Drifts(pod.clock.drift)
	w.report.Join(p.candidate)
	w.cost.work += historyWork
	switch pod.process = p; {
	case pod.release.Shards != 0:
		p.program = newReplica(p)
	case pod.release.Concurrency:
		p.program = newSession(p)
	case p.candidate.Native():
		p.program = newNative(p)
	default:
		p.program = newPeer(p)
	}
	p.setAlarm(p.reading())
}

func (p *process) reading() time.Duration { return p.pod.clock.read(p.now) }

func (p *process) connDead(conn uint64) bool { return p.now < p.deadUntil && conn <= p.deadConn }

// setAlarm replaces the alarm. A later one keeps the queued entry, which then
// finds that it came early: most alarms move many times before they ring.
func (p *process) setAlarm(reading time.Duration) {
	p.alarm = reading
	if at := max(p.pod.clock.when(reading), p.now, p.pausedUntil); at < p.queued {
		p.queued = at
		p.queue.push(at, p)
	}
}

func (p *process) run() {
	if p.dead || p.now != p.queued {
		return
	}
	p.queued = never
	if p.now < p.pausedUntil || p.reading() < p.alarm {
		p.setAlarm(p.alarm)
		return
	}
	p.program.wake()
}

// after does something in the process, once it is running again.
func (p *process) after(d time.Duration, do func()) {
	p.at(p.now+d, func() {
		switch {
		case p.dead:
		case p.now < p.pausedUntil:
			p.after(p.pausedUntil-p.now, do)
		default:
			do()
		}
	})
}

func (p *process) working() bool { return p.term != nil && p.now < p.term.To }

func (p *process) beginWork(until time.Duration, claim *judge.Claim, token uint64) {
	p.cost.work += historyWork + overlapWork*int64(p.candidate.Job.Workers())
	p.term = p.report.Begin(p.now, until, claim, token)
	p.askEnough()
}

func (p *process) stopWork(why string, lost bool) {
	if p.term != nil {
		p.term.Stop(p.now, why, lost)
		p.term = nil
		p.askEnough()
	}
}

// drainTime is how long work that is cancelled now takes to return.
func (p *process) drainTime() time.Duration {
	d := p.pod.group.Drain
	for _, cond := range p.conditions {
		if cond.Do == spec.SlowDrain && cond.hits(p.pod, nil) {
			d += cond.By
		}
	}
	p.disturb(p.now + d)
	return d
}

// terminate sends SIGTERM, and SIGKILL after the grace period.
func (p *process) terminate() {
	if p.stopping {
		return
	}
	p.stopping = true
	p.after(0, p.program.shutdown)
	p.at(p.now+p.pod.group.GracePeriod(), func() { p.exit("was killed after its grace period", spec.RestartDelay) })
}

// exit ends the process. Its pod starts another after the delay, unless it is
// being removed.
func (p *process) exit(why string, delay time.Duration) {
	if p.dead {
		return
	}
	if p.Trace != nil {
		p.trace(p.pod.name, "%s", why)
	}
	p.stopWork("its process "+why, false)
	p.dead, p.candidate.To, p.candidate.Exit = true, p.now, why
	p.program.abandon()
	pod := p.pod
	pod.process = nil
	if p.stopping {
		p.disturb(p.now)
	}
	if pod.terminating {
		pod.group.remove(pod)
		return
	}
	p.at(p.now+delay, func() {
		if !pod.terminating {
			pod.group.job.Restarts++
			pod.startProcess()
		}
	})
}
