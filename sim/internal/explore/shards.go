package explore

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// DrawShards makes the scenario of a seed for a group of shards. It is Draw's, on one store,
// with more replicas, and with faults that hit single records.
func DrawShards(seed uint64) *spec.Scenario {
	d := draw(seed, func(d *drawing) {
		d.topology = [][]spec.Lock{{pick(d, lease, lease, configMap, etcd)}}
		count := pick(d, 1, 2, 5, 7, 12)
		// Zero is one leader, which the group has to wait out and then keep out.
		d.counts = pick(d, []int{count}, []int{count}, []int{count}, []int{count, count + 1}, []int{count, count, 0})
	})
	d.Groups[0].Release.Shards, d.Groups[0].Release.Gate = d.counts[0], false
	d.Groups[0].Replicas += d.IntN(3)
	for i := range d.Events {
		e := &d.Events[i]
		if e.Do.Accepts("record") {
			e.Part = pick(d, spec.AllRecords, spec.AllRecords, spec.Table, spec.Table, spec.Seats, spec.Part(1+d.IntN(3)))
		}
		if e.Do == spec.Edit && d.IntN(2) == 0 {
			*e = spec.Event{Do: spec.FailWork, At: e.At}
		}
	}
	// Most of what can go wrong with the table does so while shards are on the move.
	for _, e := range slices.Clone(d.Events) {
		if e.For < time.Hour && e.At > 0 && d.IntN(3) == 0 {
			at := max(e.At-d.upTo(d.unit/8), 0) + d.upTo(min(e.For, d.unit))/2
			d.Events = append(d.Events, spec.Event{Do: pick(d, spec.Restart, spec.Restart, spec.Crash), Who: spec.Standby, At: at})
		}
	}
	if d.IntN(12) == 0 {
		d.drawLatecomer()
	}
	// A replica that comes back has the others drain once more.
	d.Duration += (2 * d.unit).Round(time.Second)
	return d.Scenario
}

// drawLatecomer adds a replica that either side of a partition knows too little about: its join
// is undone by a restore, or it has a shorter lease and finds the others' seats deleted.
func (d *drawing) drawLatecomer() {
	first, at := d.Groups[0], d.unit+d.upTo(d.unit)
	late := spec.Group{Name: "late", Replicas: 1, Release: first.Release, Start: at}
	cut := spec.Event{Do: spec.Partition, Who: first.Name, At: at, For: d.unit}
	if d.IntN(2) == 0 {
		cut.Who, cut.At = late.Name, at+d.unit/4+d.upTo(d.unit/4)
		d.Events = append(d.Events, spec.Event{Do: spec.Restore, At: cut.At, By: cut.At - at},
			spec.Event{Do: spec.Restart, Who: first.Name + "-0", At: cut.At + d.upTo(d.unit/8)})
	} else {
		t := first.Release.Timings
		late.Release.Timings = timing.Timings{LeaseDuration: t.LeaseDuration / 4, RenewDeadline: t.RenewDeadline / 4, RetryPeriod: t.RetryPeriod / 4}
		d.Events = append(d.Events, spec.Event{Do: spec.Deny, Who: late.Name, Verbs: spec.Watch}, spec.Event{Do: spec.Delete, Part: spec.Seats, At: at})
	}
	d.Groups, d.Events = append(d.Groups, late), append(d.Events, cut)
	d.Duration = max(d.Duration, (cut.At + cut.For + judge.RecoveryTime(d.longest) + d.unit).Round(time.Second))
}
