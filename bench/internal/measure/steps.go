package measure

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// ShrinkWithin is how long a stretched lease is watched after the store has recovered.
const ShrinkWithin = 10 * time.Minute

// Step is what became of one election after a step to a constant latency.
type Step struct {
	// Stays is set if there was a worker at the end. Its term had begun Resumed after the step, or zero if before it.
	Stays   bool
	Resumed time.Duration
	// Lease is the longest that was in force. It was Short again so long after the
	// recovery, which is zero if it never was, and it Regrew so many times on the way.
	Lease, Short time.Duration
	Regrew       int
}

// LatencySteps measures every contender at each of the steps, and a lease that stretches afterwards too.
func (r *Rig) LatencySteps(ctx context.Context) ([]*Stability, error) {
	var cells []*Stability
	for _, latency := range r.Steps {
		for _, c := range r.Contenders {
			cells = append(cells, &Stability{Contender: c, Profile: profile.Constant(latency, profile.Both), Elections: 1, Step: new(Step)})
		}
	}
	return cells, r.weatherAll(ctx, cells, r.Duration)
}

func (s *Step) follow(ctx context.Context, election *fleet.Fleet, from, to time.Duration) {
	for _, term := range election.History() {
		if term.Start < to && term.End >= to {
			s.Stays, s.Resumed = true, max(term.Start-from, 0)
		}
	}
	for history.Now() < to+ShrinkWithin && s.stretched(election.Events(worker.Stretched), to) && proc.Sleep(ctx, time.Second) {
	}
}

// stretched takes in the changes of the lease so far, and reports whether it is still long.
func (s *Step) stretched(changes []worker.Event, recovered time.Duration) bool {
	lease, shrinking := worker.ShortTimings.LeaseDuration, false
	s.Regrew, s.Short = 0, 0
	for _, change := range changes {
		if change.At > recovered {
			if shrinking && change.Lease > lease {
				s.Regrew++
			}
			shrinking = shrinking || change.Lease < lease
		}
		lease, s.Lease = change.Lease, max(s.Lease, change.Lease)
	}
	if lease > worker.ShortTimings.LeaseDuration {
		return true
	}
	if len(changes) > 0 {
		s.Short = max(changes[len(changes)-1].At-recovered, time.Nanosecond)
	}
	return false
}
