package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

const day = 24 * time.Hour

// Profile is how a store answers.
type Profile struct {
	// P50 and P99 give a log-normal round trip, half of it each way. Without P99
	// it is constant; without either it is that of a healthy store.
	P50, P99 time.Duration
	// TailInSpells also has the slow requests come together, as on a real store:
	// for 1% of the time, the median is P99. A spell lasts one lease, since that is
	// the length that can end the most terms.
	TailInSpells bool
	// Hangs and Errors are the shares of requests that are never answered, and that fail.
	Hangs, Errors float64
	// Every request is refused for Outage, once in OutageEvery.
	Outage, OutageEvery time.Duration
	// Every request takes SpellLatency longer for Spell, once in SpellEvery.
	SpellLatency, Spell, SpellEvery time.Duration
}

// Experiment is one election under one profile.
type Experiment struct {
	// Release is IMPL[+gate]:LOCKS[@15s/10s/2s[/MAX]].
	Release string
	// BasicVerbs allows only get, create and update.
	BasicVerbs bool
	// Tuned gives client-go ReleaseOnCancel, and a request timeout of half its
	// RenewDeadline, at least 1s.
	Tuned bool
	// Candidates defaults to one. A gated one restarts only if there is another to take the lock.
	Candidates int
	Profile    Profile
	// Duration is the time to simulate. It defaults to a day for Measure, and for
	// ShortestLease to the time in which the budget allows ten losses.
	Duration time.Duration
	Seed     uint64
}

// Measurement is how an election fared.
type Measurement struct {
	// Release has the timings that were used.
	Release       string  `json:"release"`
	LeaseDuration Seconds `json:"leaseDuration"`
	Simulated     Seconds `json:"simulated"`
	Losses        int     `json:"losses"`
	LossesPerDay  float64 `json:"lossesPerDay"`
	// Restarts counts the times that the work had to be stopped and started: each loss
	// without a gate, and each exit of a process with one.
	Restarts       int     `json:"restarts"`
	RestartsPerDay float64 `json:"restartsPerDay"`
	// Led and Shared are the shares of time with at least one and at least two workers.
	Led    float64 `json:"led"`
	Shared float64 `json:"shared"`
	// RequestsPerSecond is for all candidates together.
	RequestsPerSecond float64 `json:"requestsPerSecond"`
}

// Measure runs the experiment.
func (e Experiment) Measure(ctx context.Context) (Measurement, error) {
	release, err := e.check()
	if err != nil {
		return Measurement{}, err
	}
	s := e.scenario(release, cmp.Or(e.Duration, day), release.LeaseDuration)
	if err := s.Settle(); err != nil {
		return Measurement{}, err
	}
	return measure(ctx, s, nil)
}

func measure(ctx context.Context, s *spec.Scenario, enough func(*judge.Report) bool) (Measurement, error) {
	r, err := engine.Run(ctx, s, engine.Options{Enough: enough})
	job, end, release := r.Jobs[0], float64(max(r.End, 1)), s.Groups[0].Release
	return Measurement{
		Release:       release.Impl() + ":" + spec.FormatLocks(release.Locks) + "@" + spec.FormatTimings(release.Timings),
		LeaseDuration: Seconds(release.LeaseDuration), Simulated: Seconds(r.End),
		Losses: job.Losses, LossesPerDay: float64(job.Losses) * float64(day) / end,
		Restarts: restarts(r), RestartsPerDay: float64(restarts(r)) * float64(day) / end,
		Led: float64(job.Led) / end, Shared: float64(job.Shared) / end,
		RequestsPerSecond: float64(job.Requests) * float64(time.Second) / end,
	}, err
}

func restarts(r *judge.Report) int {
	if r.Scenario.Groups[0].Release.Gate {
		return r.Jobs[0].Restarts
	}
	return r.Jobs[0].Losses
}

func (e *Experiment) check() (spec.Release, error) {
	p := &e.Profile
	var err error
	switch {
	case e.Candidates < 0 || e.Candidates > spec.MaxCandidates:
		err = fmt.Errorf("the number of candidates (%d) must be from 1 to %d", e.Candidates, spec.MaxCandidates)
	case !(0 <= p.Hangs && p.Hangs <= 1 && 0 <= p.Errors && p.Errors <= 1):
		err = fmt.Errorf("the shares of hangs (%v) and errors (%v) must be from 0 to 1", p.Hangs, p.Errors)
	case min(e.Duration, p.P50, p.Outage, p.Spell, p.SpellLatency) < 0 || max(e.Duration, p.OutageEvery, p.SpellEvery, p.SpellLatency) > spec.MaxDuration:
		err = fmt.Errorf("every duration must be from 0s to %s", spec.FormatDuration(spec.MaxDuration))
	case p.Outage > 0 && p.OutageEvery <= p.Outage:
		err = fmt.Errorf("an outage (%s) must be shorter than the time from one to the next (%s); raise that", p.Outage, p.OutageEvery)
	case p.Spell > 0 && p.SpellEvery <= p.Spell:
		err = fmt.Errorf("a spell (%s) must be shorter than the time from one to the next (%s); raise that", p.Spell, p.SpellEvery)
	default:
		err = p.latency().Check()
	}
	if err != nil {
		return spec.Release{}, err
	}
	return spec.ParseRelease(e.Release)
}

func (p *Profile) latency() spec.Latency {
	return cmp.Or(spec.Latency{P50: p.P50, P99: cmp.Or(p.P99, p.P50)}, spec.Healthy)
}

// scenario has spells of the given length, if the tail comes in spells.
func (e *Experiment) scenario(release spec.Release, duration, spell time.Duration) *spec.Scenario {
	p, pods := &e.Profile, spec.Group{Name: "app", Replicas: cmp.Or(e.Candidates, 1), Release: release}
	if e.Tuned {
		pods.RequestTimeout, pods.ReleaseOnCancel = release.UsualTimeout(), true
	}
	s := &spec.Scenario{Duration: duration, Seed: e.Seed, Latency: p.latency(), Groups: []spec.Group{pods}}
	add := func(wanted bool, event spec.Event) {
		// A round interval would meet the renewals at the same phase every time.
		event.Every += min(release.RetryPeriod, event.Every/50) * 618 / 1000
		if event.At = event.Every / 2; wanted && event.At < duration {
			s.Events = append(s.Events, event)
		}
	}
	add(e.BasicVerbs, spec.Event{Do: spec.Deny, Verbs: spec.Patch | spec.Watch})
	add(p.Hangs > 0, spec.Event{Do: spec.LoseRequests, Share: p.Hangs})
	add(p.Errors > 0, spec.Event{Do: spec.Fail, Share: p.Errors})
	add(p.Outage > 0, spec.Event{Do: spec.Fail, For: p.Outage, Every: p.OutageEvery})
	add(p.Spell > 0, spec.Event{Do: spec.Slow, For: p.Spell, Every: p.SpellEvery, Latency: spec.Constant(p.SpellLatency)})
	if l := p.latency(); p.TailInSpells && l.P99 > l.P50 {
		// A short run must meet a spell too.
		every := max(min(100*spell, duration), 2*spell)
		add(true, spec.Event{Do: spec.Slow, For: spell, Every: every, Latency: spec.Constant(l.P99 - l.P50)})
	}
	return s
}

// Failover is the time from a leader's crash, with its host, to the next worker.
type Failover struct {
	P50 Seconds `json:"p50"`
	P99 Seconds `json:"p99"`
	// Crashes counts the trials that had a leader to crash, and Stuck those that
	// had none again within twenty leases. The quantiles count these at that time.
	Crashes int `json:"crashes"`
	Stuck   int `json:"stuck"`
}

// Failover crashes the leader in 200 elections, of three candidates by default.
// Outages and spells are left out.
func (e Experiment) Failover(ctx context.Context) (Failover, error) {
	const trials = 200
	var f Failover
	release, err := e.check()
	if err != nil {
		return f, err
	}
	e.Candidates = max(cmp.Or(e.Candidates, 3), 2)
	e.Profile.Outage, e.Profile.Spell, e.Profile.TailInSpells = 0, 0, false
	var times []time.Duration
	for trial := range trials {
		lease := release.LongestLease()
		crashAt := 3*lease + lease*time.Duration(trial)/trials
		s := e.scenario(release, crashAt+20*lease, 0)
		s.Seed = e.Seed*trials + uint64(trial)
		s.Events = append(s.Events, spec.Event{Do: spec.Crash, At: crashAt, Who: spec.Leader, For: s.Duration})
		if err := s.CheckSize(); err != nil {
			return f, err
		}
		replaced := func(r *judge.Report) bool { return r.Terms[len(r.Terms)-1].From > crashAt }
		r, err := engine.Run(ctx, s, engine.Options{Enough: replaced})
		if err != nil {
			return f, err
		}
		if slices.ContainsFunc(r.Terms, func(t *judge.Term) bool { return t.To == crashAt }) {
			if times = append(times, r.End-crashAt); !replaced(r) {
				f.Stuck++
			}
		}
	}
	if f.Crashes = len(times); f.Crashes > 0 {
		slices.Sort(times)
		f.P50, f.P99 = Seconds(times[f.Crashes/2]), Seconds(times[f.Crashes*99/100])
	}
	return f, nil
}
