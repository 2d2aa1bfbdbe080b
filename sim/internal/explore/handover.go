package explore

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// volunteer is an identity that offers itself as the next holder after so many transitions.
func volunteer(transitions int64) string {
	for i := 0; ; i++ {
		if name := "eager" + strconv.Itoa(i); machine.Turn(name) == transitions {
			return name
		}
	}
}

// drawHandovers gives a third of the seeds priorities and orders to move the lock, each
// close to one of the faults.
func (d *drawing) drawHandovers() {
	// Apart, so that the other seeds keep their scenarios.
	if d.Rand = rand.New(rand.NewPCG(d.Seed, 0x4a2d)); d.IntN(3) != 0 {
		return
	}
	for i := range d.Groups {
		g := &d.Groups[i]
		if g.NoRequests = d.IntN(6) == 0; !g.NoRequests {
			g.Priority = pick(d, 0, 0, 1, 2, -1)
		}
		if g.Identity == "" && d.IntN(4) == 0 {
			g.Identity = volunteer(d.Int64N(3))
		}
	}
	faults := slices.Clone(d.Events)
	if d.IntN(4) == 0 {
		d.drawClientGo()
	}
	for range d.IntN(5) {
		near := pick(d, faults...)
		e := d.drawEvent(pick(d, spec.Transfer, spec.Transfer, spec.StepDown, spec.Ineligible), max(near.At-d.upTo(d.unit/4), 0)+d.upTo(min(near.For, d.unit)))
		if e.Do == spec.Transfer && e.Who == spec.Leader {
			e.Who = spec.Standby
		}
		d.Events = append(d.Events, e)
	}
	d.Duration += (3 * d.unit).Round(time.Second)
}

// drawClientGo adds a replica of that library, and keeps only the faults that it is safe under.
func (d *drawing) drawClientGo() {
	only := d.Groups[0].Release
	only.Locks, only.MaxLeaseDuration = []spec.Lock{lease}, 0
	if only.LeaseDuration%time.Second != 0 {
		return
	}
	for i := range d.Groups {
		d.Groups[i].Release = only
	}
	only.ClientGo, only.Gate = spec.NewestClientGo-1, false
	d.Groups = append(d.Groups, spec.Group{Name: "stock", Replicas: 1, Release: only, Start: d.upTo(pick(d, 0, d.unit))})
	d.Events = slices.DeleteFunc(d.Events, func(e spec.Event) bool {
		return e.Lock != spec.Lock{} && e.Lock != lease || !slices.Contains([]spec.Action{spec.Crash, spec.Restart, spec.Edit, spec.Fail, spec.SilentWatches}, e.Do)
	})
}
