// Package explore looks for scenarios in which leasehold breaks its promises.
package explore

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

var (
	lease     = spec.Anonymous(spec.Lease)
	configMap = spec.Anonymous(spec.ConfigMap)
	etcd      = spec.Anonymous(spec.Etcd)
)

// topologies are sets of locks of which any two share a member.
var topologies = [][][]spec.Lock{
	{{lease}}, {{lease}}, {{configMap}}, {{etcd}}, {{etcd}},
	{{configMap, lease}}, {{lease, etcd}},
	{{configMap}, {configMap, lease}},
	{{configMap, lease}, {lease}},
	{{lease, etcd}, {etcd}},
	{{configMap, lease}, {lease, configMap}},
	{{configMap, lease}, {lease, etcd}, {configMap, lease, etcd}},
}

// drawing is a scenario in the making.
type drawing struct {
	*rand.Rand
	*spec.Scenario
	topology [][]spec.Lock
	timings  []timing.Timings
	// counts are the numbers of shards to choose from, if any.
	counts []int
	// unit is the longest lease, and drift the most by which a clock may be off.
	unit  time.Duration
	drift float64
	// longest is the longest that a lease may stretch to.
	longest time.Duration
}

// Draw makes the scenario of a seed: leasehold, mostly alone, within what it assumes of
// clocks, under faults that all end in time for it to recover.
func Draw(seed uint64) *spec.Scenario {
	d := draw(seed, func(d *drawing) { d.topology = pick(d, topologies...) })
	d.drawHandovers()
	return d.Scenario
}

func draw(seed uint64, drawLocks func(*drawing)) *drawing {
	d := &drawing{Rand: rand.New(rand.NewPCG(seed, 0xe8910e)), Scenario: &spec.Scenario{Seed: seed}}
	drawLocks(d)
	d.drawTimings()
	quickest := min(d.timings[0].RetryPeriod, d.timings[len(d.timings)-1].RetryPeriod)
	p50 := max(d.upTo(quickest/40), time.Millisecond)
	d.Latency = spec.Latency{P50: p50, P99: p50 * time.Duration(1+d.IntN(8))}
	d.drawGroups()

	// A few kinds of fault, each many times, reach further than a little of everything.
	kinds := make([]spec.Action, 2+d.IntN(5))
	for i := range kinds {
		kinds[i] = pick(d, palette...)
	}
	stormy := d.unit * time.Duration(1+d.IntN(4))
	at := d.upTo(stormy)
	for range 2 + d.IntN(8) {
		// Half of the faults come hard on the heels of the one before.
		if at += d.upTo(pick(d, p50*4, quickest, d.unit/2)); d.IntN(2) == 0 {
			at = d.upTo(stormy)
		}
		e := d.drawEvent(pick(d, kinds...), at)
		if d.Events = append(d.Events, e); d.IntN(3) == 0 {
			d.Events = append(d.Events, d.drawBlow(&e))
		}
	}
	d.drawStretch()
	d.drawNewcomer()
	calm := d.lastFaultEnds()
	d.Duration = (calm + judge.RecoveryTime(d.longest) + d.unit).Round(time.Second)
	// If the leader always came back, a standby that is stuck would go unnoticed.
	if d.IntN(2) == 0 {
		d.Events = append(d.Events, spec.Event{Do: spec.Crash, At: calm, Who: spec.Leader, For: time.Hour})
	}
	return d
}

var palette = []spec.Action{
	spec.Slow, spec.Slow, spec.Slow, spec.SlowAdmission, spec.Queue,
	spec.Fail, spec.Throttle, spec.LoseRequests, spec.LoseReplies, spec.LateWrites,
	spec.Partition, spec.Partition, spec.Partition, spec.Deny, spec.SilentWatches, spec.DeadConnections,
	spec.Pause, spec.Pause, spec.Crash, spec.Restart, spec.Restart, spec.SlowDrain, spec.ClockStep, spec.ClockDrift,
	spec.Delete, spec.Blank, spec.Garble, spec.Restore, spec.Restore, spec.Edit, spec.ExpireLease, spec.Rollout,
}

func pick[T any](d *drawing, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawing) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit) + 1)).Truncate(time.Millisecond)
}

func (d *drawing) drawTimings() {
	scale := pick(d, time.Second, time.Second, time.Second, 200*time.Millisecond, 4*time.Second)
	d.drift = 1
	for range pick(d, 1, 1, 2) {
		t := timing.Timings{LeaseDuration: 15 * scale, RenewDeadline: 10 * scale, RetryPeriod: 2 * scale}
		if d.IntN(2) == 0 {
			t.LeaseDuration = 7*scale + d.upTo(13*scale)
			t.RenewDeadline = t.LeaseDuration/2 + d.upTo(t.LeaseDuration*9/20)
			t.RetryPeriod = max(d.upTo(t.RenewDeadline*3/4), 2*scale)
		}
		if d.IntN(3) == 0 {
			t.MaxLeaseDuration = t.LeaseDuration * time.Duration(pick(d, 1, 2, 3, 5))
		}
		d.timings, d.unit = append(d.timings, t), max(d.unit, t.LeaseDuration)
		d.longest = max(d.longest, t.LeaseDuration, t.MaxLeaseDuration)
		d.drift = min(d.drift, 0.49*float64(t.StopMargin())/float64(t.LeaseDuration))
	}
}

func (d *drawing) release() spec.Release {
	r := spec.Release{Locks: pick(d, d.topology...), Timings: pick(d, d.timings...), Gate: d.IntN(3) == 0}
	if d.counts != nil {
		r.Shards, r.Gate = pick(d, d.counts...), false
	}
	return r
}

func (d *drawing) drawGroups() {
	identity := pick(d, "", "", "", "twin")
	for i := range pick(d, 1, 2, 2) {
		g := spec.Group{
			Name: string(rune('a' + i)), Replicas: 1 + d.IntN(2), Release: d.release(), Identity: identity,
			Stateful: d.IntN(3) == 0, SameHost: d.IntN(4) == 0, Drain: d.upTo(pick(d, 0, 0, d.unit/10, d.unit)),
		}
		if i > 0 && d.IntN(2) == 0 {
			g.Start = d.upTo(2 * d.unit)
		}
		d.Groups = append(d.Groups, g)
	}
	if len(d.Groups) == 1 {
		d.Groups[0].Replicas++
	}
}

// drawStretch often makes a lease stretch, and cuts the leader off while it counts on that.
// Meanwhile old writes land, or the record is deleted where no history can be read.
func (d *drawing) drawStretch() {
	if d.longest == d.unit || d.IntN(2) == 0 {
		return
	}
	at := d.longest + d.upTo(d.unit)
	cause := spec.Event{Do: spec.Slow, Who: spec.Leader, At: at, For: d.unit, Latency: spec.Constant(d.unit/8 + d.upTo(d.unit/4))}
	cutAt := at + cause.For + d.upTo(d.unit/2)
	if d.IntN(2) == 0 {
		cause = spec.Event{Do: spec.LateWrites, Who: spec.Leader, At: at, For: d.unit/4 + d.upTo(d.unit/2), By: d.unit + d.upTo(d.unit), Share: pick(d, 0, 0.8)}
	} else {
		d.Events = append(d.Events, spec.Event{Do: spec.Deny, Verbs: spec.Watch}, spec.Event{Do: spec.Delete, At: cutAt + d.upTo(d.unit/4)})
	}
	d.Events = append(d.Events, cause, spec.Event{Do: spec.LoseRequests, Who: spec.Leader, At: cutAt, For: d.longest})
}

// drawNewcomer often has a standby start afresh just after a deletion, and sometimes
// crash or shut down again while it holds the new record.
func (d *drawing) drawNewcomer() {
	i := slices.IndexFunc(d.Events, func(e spec.Event) bool { return e.Do == spec.Delete })
	if i < 0 || d.IntN(3) == 0 {
		return
	}
	deletion := d.Events[i]
	away := time.Millisecond + d.upTo(d.unit/8)
	d.Events = append(d.Events, d.drawBlow(&deletion),
		spec.Event{Do: spec.Crash, Who: spec.Standby, At: max(deletion.At-away/2, 0), For: away})
	if again := (spec.Event{Do: pick(d, spec.Crash, spec.Restart), Who: spec.Standby, At: deletion.At + away + d.upTo(d.unit/8)}); d.IntN(2) == 0 {
		d.Events = append(d.Events, again)
	}
}

// drawBlow stops the leader's renewals for a whole lease, close to another event.
// Most mistakes give two leaders only if the first can't learn of the second.
func (d *drawing) drawBlow(near *spec.Event) spec.Event {
	e := spec.Event{
		Do:  pick(d, spec.LoseRequests, spec.LoseRequests, spec.Partition, spec.Pause),
		Who: spec.Leader, For: d.unit + d.upTo(pick(d, d.unit, d.longest)), At: near.At + d.upTo(near.For),
	}
	if near.For == 0 {
		e.At = max(near.At-d.upTo(d.unit/4), 0)
	}
	if e.Do != spec.Pause && d.IntN(2) == 0 {
		e.Lock = pick(d, d.Groups[0].Release.Locks...)
	}
	if e.Do == spec.Pause && d.IntN(2) == 0 {
		// To wake just as the term runs out.
		e.For = d.unit/2 + d.upTo(d.unit/2)
	}
	return e
}

func (d *drawing) drawEvent(do spec.Action, at time.Duration) spec.Event {
	e := spec.Event{Do: do, At: at}
	g := &d.Groups[d.IntN(len(d.Groups))]
	lock := pick(d, g.Release.Locks...)
	span := func() time.Duration { return time.Millisecond + d.upTo(pick(d, d.unit/8, d.unit, 2*d.unit, 2*d.unit)) }
	if do.HitsPods() {
		e.Who = pick(d, "", spec.Leader, spec.Leader, spec.Leader, spec.Standby, g.Name, g.Name+"-"+strconv.Itoa(d.IntN(g.Replicas)))
	}
	if do.Lasting() {
		e.For = span()
	}
	if do.Accepts("lock") && d.IntN(2) == 0 {
		e.Lock = lock
	}
	if do.Accepts("share") {
		e.Share = pick(d, 0, 0, 0.2, 0.5, 0.8)
	}
	switch do {
	case spec.Slow:
		p50 := time.Millisecond + d.upTo(pick(d, d.unit/8, d.unit*3/4, d.unit*3/4))
		e.Latency, e.Side = spec.Latency{P50: p50, P99: p50 * time.Duration(pick(d, 1, 1, 2, 4))}, pick(d, spec.BothWays, spec.Requests, spec.Replies, spec.Replies)
	case spec.SlowAdmission:
		if e.Lock, e.Latency = (spec.Lock{}), spec.Constant(time.Millisecond+d.upTo(d.unit/2)); lock == etcd {
			e.Do = spec.Slow
		}
	case spec.Queue:
		e.Latency = spec.Constant(time.Millisecond + d.upTo(d.unit/16))
	case spec.Throttle, spec.LateWrites, spec.SlowDrain:
		e.By = span()
	case spec.Deny:
		if e.Verbs = spec.Verbs(1 + d.IntN(31)); d.IntN(2) == 0 {
			e.Verbs, e.At, e.For = pick(d, spec.Patch, spec.Watch, spec.Patch|spec.Watch), 0, 0
		}
	case spec.SilentWatches:
		e.Who, e.For = "", pick(d, 0, e.For)
	case spec.ClockStep:
		e.By = pick(d, span(), time.Hour) * time.Duration(pick(d, -1, 1))
	case spec.ClockDrift:
		e.Rate = float64(int(d.drift*1000)*pick(d, -1, 1)) / 1000
	case spec.Restore:
		e.At = max(at, time.Millisecond)
		e.By = min(pick(d, span(), e.At), e.At)
	case spec.ExpireLease:
		if e.Lock = (spec.Lock{}); lock != etcd {
			e.Do = spec.Edit
		}
	case spec.Rollout:
		e.Who, e.To, e.By = g.Name, d.release(), time.Millisecond+d.upTo(d.unit/3)
	}
	return e
}

// lastFaultEnds leaves room for the drains and rollouts that may follow it.
func (d *drawing) lastFaultEnds() time.Duration {
	var last, aftermath time.Duration
	for i := range d.Groups {
		last, aftermath = max(last, d.Groups[i].Start), max(aftermath, d.Groups[i].Drain)
	}
	for i := range d.Events {
		e := &d.Events[i]
		ends := e.At + e.For + e.Latency.P99
		switch e.Do {
		case spec.LateWrites, spec.SlowDrain:
			ends += e.By
		case spec.Rollout:
			ends += 3 * e.By
		}
		last = max(last, ends)
	}
	return last + aftermath
}
