package sim

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// AdvisedMaximum is a MaxLeaseDuration with room for the profile's slowest requests:
// a minute, doubled until it is eight times their latency. A lease stretches to four
// round trips, and a slow request within a spell takes twice the latency.
func (p Profile) AdvisedMaximum() time.Duration {
	most := time.Minute
	for most/8 < max(p.latency().P99, p.SpellLatency) && most < longestLease*time.Second {
		most *= 2
	}
	return most
}

// The bounds of ShortestLease, in seconds.
const (
	shortestLease = 2
	usualLease    = 15
	longestLease  = 960
)

// ShortestLease finds the least LeaseDuration, in whole seconds from 2s to 16m, at
// which the work restarts at most so many times a day and is led at least 95% of the
// time. Under a gate a loss costs no restart, so the work must be led for 99% of the
// time between outages instead. The other two timings keep the defaults' proportions,
// with RetryPeriod at most 2s, and the release keeps its maximum while that is above the
// lease. If found is false, the measurement is that at 16m.
func (e Experiment) ShortestLease(ctx context.Context, restartsPerDay float64) (m Measurement, found bool, err error) {
	release, err := e.check()
	if err != nil {
		return m, false, err
	}
	if !(restartsPerDay > 0 && restartsPerDay <= 1e5) {
		return m, false, fmt.Errorf("the budget of losses a day (%v) must be above 0 and at most 100000; write 0.1 for one in ten days", restartsPerDay)
	}
	// The answer is above tooShort, and once found, at most enough.
	tooShort, enough := shortestLease-1, 0
	for lease := usualLease; lease > tooShort && lease <= longestLease; {
		tried, meets, err := e.tryLease(ctx, release, time.Duration(lease)*time.Second, restartsPerDay)
		if err != nil {
			return m, false, err
		}
		if meets || !found {
			m, found = tried, meets
		}
		if meets {
			enough = lease
		} else {
			tooShort = lease
		}
		if lease *= 2; found {
			lease = (tooShort + enough) / 2
		}
	}
	return m, found, nil
}

func (e *Experiment) tryLease(ctx context.Context, release spec.Release, lease time.Duration, budget float64) (m Measurement, meets bool, err error) {
	mostPeriods := 1e6 / float64(max(e.Candidates, 1))
	renew := (lease * 2 / 3).Truncate(100 * time.Millisecond)
	release.LeaseDuration, release.RenewDeadline, release.RetryPeriod = lease, renew, min(renew/5, timing.Default.RetryPeriod)
	if !release.Stretches() {
		release.MaxLeaseDuration = 0
	}
	tenRestarts := time.Duration(min(10*float64(day)/budget, mostPeriods*float64(release.RetryPeriod)))
	duration := cmp.Or(e.Duration, max(tenRestarts, day))
	allowed := budget * float64(duration) / float64(day)
	for _, spell := range e.spells(release) {
		s := e.scenario(release, duration, spell)
		if err := s.CheckSize(); err != nil {
			return m, false, err
		}
		tried, err := measure(ctx, s, func(r *judge.Report) bool { return float64(restarts(r)) > allowed })
		if err != nil || float64(tried.Restarts) > allowed || tried.Led < e.leastLed(release) {
			return tried, false, err
		}
		if !meets || tried.Led < m.Led {
			m, meets = tried, true
		}
	}
	return m, true, nil
}

// spells are the lengths of spell to try. Those of one lease end the most terms of a fixed
// lease, but come so often that one that stretches may never shrink between them.
func (e *Experiment) spells(release spec.Release) []time.Duration {
	if l := e.Profile.latency(); release.Stretches() && e.Profile.TailInSpells && l.P99 > l.P50 {
		return []time.Duration{release.LeaseDuration, (release.LeaseDuration + release.MaxLeaseDuration) / 4, release.MaxLeaseDuration}
	}
	return []time.Duration{release.LeaseDuration}
}

func (e *Experiment) leastLed(release spec.Release) float64 {
	if !release.Gate {
		return 0.95
	}
	return 0.99 * (1 - float64(e.Profile.Outage)/float64(max(e.Profile.OutageEvery, 1)))
}
