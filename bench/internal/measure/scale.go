package measure

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/semaphore"

	"github.com/leasehold/leasehold/bench/internal/crowd"
	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
)

// Cost is what one process uses in steady state. CPU, Resident and Connections
// come from /proc, and are zero without it.
type Cost struct {
	Contender Contender
	// Size is the number of candidates, or of elections.
	Size              int
	RequestsPerSecond float64
	// CPU is the share of one core.
	CPU         float64
	Resident    int
	Connections int
	host.Memory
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
type scaleRun func(ctx context.Context, process *crowd.Crowd, newLock func() host.Candidate, cost *Cost) error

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
	server := host.Server{Address: r.address(cost.Contender)}
	if cost.Contender.Backend != Etcd {
		if server, err = serverOf(own.credentials(cost.Contender)); err != nil {
			return err
		}
	}
	process, err := crowd.Start(cost.Contender.Library)
	if err != nil {
		return err
	}
	defer process.Kill()
	return run(ctx, process, func() host.Candidate { return r.candidate(own, cost.Contender, server) }, cost)
}

// startGap spreads starts over whole periods, so that renewals are spread too.
func (r *Rig) startGap(size int) time.Duration {
	period := r.Timings.RetryPeriod
	return (period + (time.Duration(size) * 3 * time.Millisecond).Truncate(period)) / time.Duration(size)
}

func (r *Rig) startEvenly(ctx context.Context, n int, start func()) {
	for i, began := 0, time.Now(); i < n; i++ {
		pause(ctx, time.Until(began.Add(time.Duration(i)*r.startGap(n))))
		start()
	}
}

func (r *Rig) oneProcess(ctx context.Context, process *crowd.Crowd, newLock func() host.Candidate, cost *Cost) error {
	var elections []*crowd.Election
	r.startEvenly(ctx, cost.Size, func() {
		candidate := newLock()
		candidate.Shared = true
		election := process.NewElection(candidate)
		election.Join()
		elections = append(elections, election)
	})
	waiting, cancel := r.patiently(ctx)
	defer cancel()
	for _, election := range elections {
		if _, err := election.Leader(waiting, 0); err != nil {
			return err
		}
	}
	return r.steady(ctx, process, elections, cost)
}

func (r *Rig) oneLock(ctx context.Context, process *crowd.Crowd, newLock func() host.Candidate, cost *Cost) error {
	election := process.NewElection(newLock())
	if _, err := r.elect(ctx, election); err != nil {
		return err
	}
	r.startEvenly(ctx, cost.Size-1, election.Join)
	if err := r.steady(ctx, process, []*crowd.Election{election}, cost); err != nil {
		return err
	}
	if extreme := cost.Size == slices.Min(r.Candidates) || cost.Size == slices.Max(r.Candidates); !extreme || !cost.Contender.releases() {
		return nil
	}
	return r.handOver(ctx, process, election, cost)
}

// handOver shuts down one leader after another.
func (r *Rig) handOver(ctx context.Context, process *crowd.Crowd, election *crowd.Election, cost *Cost) error {
	before, err := process.Traffic(ctx)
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
			election.Join()
		}
		pause(ctx, r.Timings.RetryPeriod/4)
	}
	after, err := process.Traffic(ctx)
	cost.Handovers, cost.WritesPerHandover = quantilesOf(gaps), float64(after.Writes-before.Writes)/float64(r.Handovers)
	return err
}

func (r *Rig) handOverOnce(ctx context.Context, election *crowd.Election) (time.Duration, error) {
	ctx, cancel := r.patiently(ctx)
	defer cancel()
	leader, err := election.Leader(ctx, 0)
	if err != nil {
		return 0, err
	}
	stopped := history.Now()
	election.Stop(leader)
	next, err := election.Leader(ctx, stopped)
	return next.Start - stopped, err
}

func (r *Rig) steady(ctx context.Context, process *crowd.Crowd, elections []*crowd.Election, cost *Cost) error {
	// On etcd, a leader is steady from its first renewal on.
	pause(ctx, r.Timings.RetryPeriod*5/4)
	before, err := process.Traffic(ctx)
	if err != nil {
		return err
	}
	from, usedBefore := history.Now(), usageOf(process.PID())
	pause(ctx, r.Timings.Window())
	after, err := process.Traffic(ctx)
	if err != nil {
		return err
	}
	to, used := history.Now(), usageOf(process.PID())
	seconds := (to - from).Seconds()
	cost.RequestsPerSecond, cost.CPU = float64(after.Requests-before.Requests)/seconds, (used.cpuSeconds-usedBefore.cpuSeconds)/seconds
	cost.Resident, cost.Connections = used.resident, used.sockets
	for _, election := range elections {
		cost.Losses += election.Tally(0, to).Ended
	}
	cost.Memory, err = process.Memory(ctx)
	return err
}

type usage struct {
	cpuSeconds        float64
	resident, sockets int
}

// usageOf leaves at zero what the system doesn't tell.
func usageOf(pid int) (u usage) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return u
	}
	stat, _ := process.Stat()
	u.cpuSeconds, u.resident = stat.CPUTime(), stat.ResidentMemory()
	files, _ := process.FileDescriptorTargets()
	for _, file := range files {
		if strings.HasPrefix(file, "socket:") {
			u.sockets++
		}
	}
	return u
}
