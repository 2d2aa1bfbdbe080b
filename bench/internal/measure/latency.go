package measure

import (
	"context"
	"sync"
	"time"

	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

const (
	day = 24 * time.Hour
	// replicas is the number of candidates in an election under latency.
	replicas = 3
)

// Stability is how a contender's elections fared under a profile. Times are sums over them.
type Stability struct {
	Contender Contender
	Profile   profile.Profile
	Elections int
	// Watched is the real time that was judged. It StandsFor more if the calm
	// between spells was cut short. The profile was InForce for part of it.
	Watched, StandsFor, InForce time.Duration
	Losses, Restarts            int
	Unled, Shared               time.Duration
	// Later is the time after the first minute of a lasting profile, and UnledLater its part without a worker.
	Later, UnledLater time.Duration `json:",omitempty"`
	// Step is set by LatencySteps.
	Step *Step `json:",omitempty"`
	// Requests and Renewals were seen while the profile was in force.
	Requests int
	Renewals Quantiles

	mu       sync.Mutex
	renewals []time.Duration
}

// LossesPerDay is for one election.
func (s *Stability) LossesPerDay() float64 {
	return float64(s.Losses) * float64(day) / float64(s.StandsFor)
}

// RestartsPerDay is for one election.
func (s *Stability) RestartsPerDay() float64 {
	return float64(s.Restarts) * float64(day) / float64(s.StandsFor)
}

// LedLater is the share of Later with a worker.
func (s *Stability) LedLater() float64 { return 1 - float64(s.UnledLater)/float64(max(s.Later, 1)) }

// Led is the share of time with a worker.
func (s *Stability) Led() float64 { return 1 - float64(s.Unled)/float64(s.StandsFor) }

// RequestsPerSecond is for one election, while the profile is in force.
func (s *Stability) RequestsPerSecond() float64 { return float64(s.Requests) / s.InForce.Seconds() }

// Latency measures every contender under every profile.
func (r *Rig) Latency(ctx context.Context) ([]*Stability, error) {
	var cells []*Stability
	for _, p := range r.Profiles {
		for _, c := range r.Contenders {
			cell := &Stability{Contender: c, Profile: p, Elections: 1}
			if p.Random() {
				cell.Elections = c.sample(r.Elections)
			}
			cells = append(cells, cell)
		}
	}
	return cells, r.weatherAll(ctx, cells, r.Duration)
}

// ConstantLatency measures every contender at each latency of the sweep, on each side.
func (r *Rig) ConstantLatency(ctx context.Context) ([]*Stability, error) {
	var cells []*Stability
	for _, side := range []profile.Side{profile.Requests, profile.Replies} {
		for _, latency := range r.Sweep {
			for _, c := range r.Contenders {
				cells = append(cells, &Stability{Contender: c, Profile: profile.Constant(latency, side), Elections: 1})
			}
		}
	}
	return cells, r.weatherAll(ctx, cells, min(r.Duration, 4*r.Timings.LeaseDuration))
}

// crowds has a process for each library.
type crowds map[fleet.Program]*fleet.Process

// launchCrowds returns those that it launched, even after an error.
func (r *Rig) launchCrowds() (crowds, error) {
	all := crowds{}
	for _, c := range r.Contenders {
		if all[c.Library] == nil {
			crowd, err := fleet.Launch(c.Library)
			if err != nil {
				return all, err
			}
			all[c.Library] = crowd
		}
	}
	return all, nil
}

func (all crowds) kill() {
	for _, crowd := range all {
		crowd.Kill()
	}
}

func (r *Rig) weatherAll(ctx context.Context, cells []*Stability, duration time.Duration) error {
	crowds, err := r.launchCrowds()
	defer crowds.kill()
	if err != nil {
		return err
	}
	elections := 0
	for _, cell := range cells {
		elections += cell.Elections
	}
	// Each start costs the server some handshakes, which mustn't come all at once.
	rampUp := r.Timings.RetryPeriod + time.Duration(elections)*20*time.Millisecond
	jobs := r.jobs(ctx)
	for _, cell := range cells {
		for range cell.Elections {
			jobs.start(cell.Contender, func(ctx context.Context) error {
				pauseUpTo(ctx, rampUp)
				return r.weatherOne(ctx, crowds[cell.Contender.Library], cell, duration)
			})
		}
	}
	err = jobs.wait()
	for _, cell := range cells {
		cell.Renewals = quantilesOf(cell.renewals)
	}
	return err
}

// weatherOne elects a leader on a healthy store, and then brings on the profile.
func (r *Rig) weatherOne(ctx context.Context, crowd *fleet.Process, cell *Stability, duration time.Duration) error {
	w := &weather{contender: cell.Contender}
	way, closeRelay, err := r.behindRelay(w)
	if err != nil {
		return err
	}
	defer closeRelay()
	var election fleet.Fleet
	defer election.Close()
	if err := r.elect(ctx, &election, crowd, cell.Contender, way); err != nil {
		return err
	}

	from, p := history.Now(), &cell.Profile
	spells, spell, calm := 1, duration, time.Duration(0)
	if p.Every != 0 {
		spell, calm = p.For, min(p.Every-p.For, 2*r.Timings.LeaseDuration)
		spells = max(int(duration/(spell+calm)), 1)
	}
	for range spells {
		w.set(p)
		proc.Sleep(ctx, spell)
		w.set(nil)
		proc.Sleep(ctx, calm)
	}
	to := history.Now()
	tally := election.History().Tally(from, to)
	requests, renewals := w.metered()
	if cell.Step != nil {
		cell.Step.follow(ctx, &election, from, to)
	}

	cell.mu.Lock()
	defer cell.mu.Unlock()
	cell.Restarts += restartsOf(cell.Contender, &election, from, to)
	if later := from + time.Minute; p.Every == 0 && later < to {
		cell.Later, cell.UnledLater = cell.Later+to-later, cell.UnledLater+election.History().Tally(later, to).Unled
	}
	cell.Watched += to - from
	cell.StandsFor += max(to-from, time.Duration(spells)*p.Every)
	cell.InForce += time.Duration(spells) * spell
	cell.Losses, cell.Unled, cell.Shared = cell.Losses+tally.Ended, cell.Unled+tally.Unled, cell.Shared+tally.Shared
	cell.Requests, cell.renewals = cell.Requests+requests, append(cell.renewals, renewals...)
	return crowd.Err()
}

// elect starts a leader in crowd, and then its standbys.
func (r *Rig) elect(ctx context.Context, election *fleet.Fleet, crowd *fleet.Process, c Contender, way worker.Config) error {
	config := r.configure(r.tenant, c, way)
	config.Crowded = true
	election.Join(crowd, config)
	if _, _, err := r.awaitTerm(ctx, election, 0); err != nil {
		return err
	}
	for range replicas - 1 {
		pauseUpTo(ctx, r.Timings.RetryPeriod)
		election.Join(crowd, config)
	}
	r.settle(ctx)
	return nil
}

// settle lets standbys find their leader, and ends at any phase of any library's renewals.
func (r *Rig) settle(ctx context.Context) {
	proc.Sleep(ctx, r.Timings.RetryPeriod)
	pauseUpTo(ctx, max(r.Timings.LeaseDuration/3, r.Timings.RetryPeriod))
}
