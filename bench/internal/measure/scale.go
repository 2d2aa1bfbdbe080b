package measure

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Cost is what one process uses in steady state. CPU, Resident, Connections and
// ReceivedPerSecond come from /proc, and are zero without it.
type Cost struct {
	Contender Contender
	// Size is the number of candidates, or of elections.
	Size              int
	RequestsPerSecond float64
	// ReceivedPerSecond counts bytes.
	ReceivedPerSecond float64
	// CPU is the share of one core.
	CPU         float64
	Resident    int
	Connections int
	Goroutines  int
	// LiveBytes are the heap that survives a collection, and the stacks.
	LiveBytes uint64
	// Losses counts terms that ended without a cause.
	Losses int

	Handovers         Quantiles `json:",omitzero"`
	WritesPerHandover float64   `json:",omitempty"`
}

const (
	// capacity is the requests a second that may share the servers of a small machine.
	capacity = 450
	// large sizes have the machine to themselves.
	large = 500
)

// ManyCandidates measures candidates on one lock, each with a connection of its own.
func (r *Rig) ManyCandidates(ctx context.Context) ([]*Cost, error) {
	return r.atEachSize(ctx, r.Candidates, r.oneLock)
}

// ManyLocks measures one process that leads many elections.
func (r *Rig) ManyLocks(ctx context.Context) ([]*Cost, error) {
	return r.atEachSize(ctx, r.Locks, r.oneProcess)
}

// scaleRun fills in a cost. Each call of newLock gives a candidate for another lock.
type scaleRun func(ctx context.Context, process *fleet.Process, newLock func() worker.Config, cost *Cost) error

func (r *Rig) atEachSize(ctx context.Context, sizes []int, run scaleRun) ([]*Cost, error) {
	var costs []*Cost
	jobs, room := r.jobs(ctx), semaphore.NewWeighted(capacity)
	for _, size := range sizes {
		for _, c := range r.Contenders {
			// The tuned client-go stands for both: they differ only in a handover, which it wins.
			if size >= large && !r.Everything && (!c.Headline() || c.Basic || !c.releases()) {
				continue
			}
			cost := &Cost{Contender: c, Size: size}
			costs = append(costs, cost)
			load := r.load(cost)
			if room.Acquire(jobs.ctx, load) != nil {
				break
			}
			jobs.start(c, func(ctx context.Context) error {
				defer room.Release(load)
				return r.inNewProcess(ctx, cost, run)
			})
		}
	}
	return costs, jobs.wait()
}

// load is a rough guess at the requests a second.
func (r *Rig) load(cost *Cost) int64 {
	if cost.Size >= large {
		return capacity
	}
	perPeriod := cost.Size * len(cost.Contender.Backend.kinds())
	if cost.Contender.Library == fleet.ClientGoOld {
		perPeriod *= 2
	}
	return min(int64(float64(perPeriod)/r.Timings.RetryPeriod.Seconds()), capacity)
}

func (r *Rig) inNewProcess(ctx context.Context, cost *Cost, run scaleRun) error {
	// A watch of the namespace mustn't see the locks of other runs.
	own, err := r.newTenant()
	if err != nil {
		return err
	}
	return r.inProcessOf(ctx, own, cost, run)
}

func (r *Rig) inProcessOf(ctx context.Context, own *tenant, cost *Cost, run scaleRun) error {
	process, err := fleet.Launch(cost.Contender.leanest())
	if err != nil {
		return err
	}
	defer process.Kill()
	return run(ctx, process, func() worker.Config {
		config := r.configure(own, cost.Contender, own.via(cost.Contender, r.address(cost.Contender)))
		config.Crowded = true
		return config
	}, cost)
}

// startGap spreads starts over whole periods, so that renewals are spread too.
func (r *Rig) startGap(size int) time.Duration {
	period := r.Timings.RetryPeriod
	return (period + (time.Duration(size) * 3 * time.Millisecond).Truncate(period)) / time.Duration(size)
}

func (r *Rig) startEvenly(ctx context.Context, n int, start func()) {
	for i, began := 0, time.Now(); i < n; i++ {
		proc.Sleep(ctx, time.Until(began.Add(time.Duration(i)*r.startGap(n))))
		start()
	}
}

func (r *Rig) oneProcess(ctx context.Context, process *fleet.Process, newLock func() worker.Config, cost *Cost) error {
	var elections []*fleet.Fleet
	r.startEvenly(ctx, cost.Size, func() {
		candidate := newLock()
		candidate.Shared = true
		election := new(fleet.Fleet)
		election.Join(process, candidate)
		elections = append(elections, election)
	})
	for _, election := range elections {
		if _, _, err := r.awaitTerm(ctx, election, 0); err != nil {
			return err
		}
	}
	return r.steady(ctx, process, elections, cost)
}

// gather starts a leader, and then the rest of a crowd.
func (r *Rig) gather(ctx context.Context, process *fleet.Process, candidate worker.Config, size int) (*fleet.Fleet, error) {
	election := new(fleet.Fleet)
	join := func() { election.Join(process, candidate) }
	join()
	if _, _, err := r.awaitTerm(ctx, election, 0); err != nil {
		return nil, err
	}
	r.startEvenly(ctx, size-1, join)
	return election, nil
}

func (r *Rig) oneLock(ctx context.Context, process *fleet.Process, newLock func() worker.Config, cost *Cost) error {
	election, err := r.gather(ctx, process, newLock(), cost.Size)
	if err != nil {
		return err
	}
	if err := r.steady(ctx, process, []*fleet.Fleet{election}, cost); err != nil {
		return err
	}
	if extreme := cost.Size == slices.Min(r.Candidates) || cost.Size == slices.Max(r.Candidates); !extreme || !cost.Contender.releases() {
		return nil
	}
	return r.handOver(ctx, process, election, cost)
}

// handOver shuts down one leader after another.
func (r *Rig) handOver(ctx context.Context, process *fleet.Process, election *fleet.Fleet, cost *Cost) error {
	before, err := process.Usage(false)
	if err != nil {
		return err
	}
	var gaps []time.Duration
	for range r.Handovers {
		gap, err := r.handOverOnce(ctx, election)
		if err != nil {
			return err
		}
		gaps = append(gaps, gap)
		// A newcomer holds back for nobody, which would flatter a crowd.
		if cost.Size <= r.Handovers {
			election.Join(process, election.Workers()[0].Config)
		}
		proc.Sleep(ctx, r.Timings.RetryPeriod/4)
	}
	after, err := process.Usage(false)
	cost.Handovers, cost.WritesPerHandover = quantilesOf(gaps), float64(after.Writes-before.Writes)/float64(r.Handovers)
	return err
}

func (r *Rig) handOverOnce(ctx context.Context, election *fleet.Fleet) (time.Duration, error) {
	leader, _, err := r.awaitTerm(ctx, election, 0)
	if err != nil {
		return 0, err
	}
	stopped := history.Now()
	leader.Leave()
	_, next, err := r.awaitTerm(ctx, election, stopped)
	return next.Start - stopped, err
}

func (r *Rig) steady(ctx context.Context, process *fleet.Process, elections []*fleet.Fleet, cost *Cost) error {
	// On etcd, a leader is steady from its first renewal on.
	proc.Sleep(ctx, r.Timings.RetryPeriod*5/4)
	before, err := process.Usage(false)
	if err != nil {
		return err
	}
	from := history.Now()
	proc.Sleep(ctx, r.Timings.Window())
	after, err := process.Usage(false)
	if err != nil {
		return err
	}
	to := history.Now()
	seconds := (to - from).Seconds()
	cost.RequestsPerSecond, cost.CPU = float64(after.Requests-before.Requests)/seconds, (after.CPUSeconds-before.CPUSeconds)/seconds
	cost.ReceivedPerSecond = float64(after.ReadBytes-before.ReadBytes) / seconds
	cost.Resident, cost.Connections = after.ResidentBytes, after.Sockets
	for _, election := range elections {
		cost.Losses += election.History().Tally(0, to).Ended
	}
	weighed, err := process.Usage(true)
	cost.Goroutines, cost.LiveBytes = weighed.Goroutines, weighed.HeapBytes+weighed.StackBytes
	return err
}
