package measure

import (
	"context"
	"sync"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Event is something after which work has to resume.
type Event string

// The events. DistantHandover is measured on etcd alone.
const (
	Handover        Event = "handover"
	DistantHandover Event = "distant handover"
	Crash           Event = "crash"
	Restart         Event = "restart"
	Recovery        Event = "recovery"
)

// RoundTrip is added for a DistantHandover, so that round trips can be counted.
const RoundTrip = 100 * time.Millisecond

// Outage is how long the store is away before a Recovery.
func Outage(lease time.Duration) time.Duration { return lease * 5 / 3 }

// Gaps are the times from each event until a contender works again.
type Gaps struct {
	Contender Contender
	After     map[Event]Quantiles
	// RequestsPerSecond is the steady rate of an election, where Failovers measured it.
	RequestsPerSecond float64 `json:",omitempty"`

	mu      sync.Mutex
	samples map[Event][]time.Duration
}

// Events takes elections of real processes through each event in turn.
func (r *Rig) Events(ctx context.Context) ([]*Gaps, error) { return r.trials(ctx, r.runTrial) }

func (r *Rig) trials(ctx context.Context, run func(context.Context, *Gaps) error) ([]*Gaps, error) {
	var all []*Gaps
	trials := 0
	for _, c := range r.Contenders {
		all = append(all, &Gaps{Contender: c, After: map[Event]Quantiles{}, samples: map[Event][]time.Duration{}})
		trials += c.sample(r.Trials)
	}
	jobs := r.jobs(ctx)
	for _, gaps := range all {
		for range gaps.Contender.sample(r.Trials) {
			jobs.start(gaps.Contender, func(ctx context.Context) error {
				// Starting a process takes the processor for longer than a handover does.
				pauseUpTo(ctx, time.Duration(trials)*150*time.Millisecond)
				return run(ctx, gaps)
			})
		}
	}
	err := jobs.wait()
	for _, gaps := range all {
		for event, samples := range gaps.samples {
			gaps.After[event] = quantilesOf(samples)
		}
	}
	return all, err
}

// trial is one election. After an error its steps do nothing.
type trial struct {
	rig    *Rig
	gaps   *Gaps
	fleet  fleet.Fleet
	config worker.Config
	leader *fleet.Worker
	err    error
}

func (r *Rig) runTrial(ctx context.Context, gaps *Gaps) error {
	c := gaps.Contender
	wire, err := relay.NewTCP(r.address(c))
	if err != nil {
		return err
	}
	defer wire.Close()
	t := &trial{rig: r, gaps: gaps, config: r.configure(r.tenant, c, r.via(c, wire.Addr()))}
	defer t.fleet.Close()

	shutDown := func() { t.err = t.leader.Terminate() }
	t.join()
	t.awaitWork(ctx, 0)
	t.join()
	t.replaceLeader(ctx, Handover, shutDown)
	if c.Backend == Etcd {
		t.join()
		wire.Delay(RoundTrip/2, RoundTrip/2)
		t.replaceLeader(ctx, DistantHandover, shutDown)
		wire.Heal()
	}
	t.join()
	t.replaceLeader(ctx, Crash, func() { t.leader.Crash() })
	t.replaceLeader(ctx, Restart, func() {
		t.leader.Kill()
		t.join()
	})
	t.join()
	r.settle(ctx)
	wire.Refuse()
	proc.Sleep(ctx, Outage(r.Timings.LeaseDuration))
	back := history.Now()
	wire.Heal()
	t.note(Recovery, t.awaitWork(ctx, back))
	return t.err
}

func (t *trial) join() {
	if t.err == nil {
		_, t.err = t.fleet.Start(t.gaps.Contender.Library, t.config)
	}
}

func (t *trial) replaceLeader(ctx context.Context, event Event, strike func()) {
	if t.err != nil {
		return
	}
	t.rig.settle(ctx)
	struck := history.Now()
	strike()
	t.note(event, t.awaitWork(ctx, struck))
}

// awaitWork returns how long after since a new term began.
func (t *trial) awaitWork(ctx context.Context, since time.Duration) time.Duration {
	var span history.Span
	if t.err == nil {
		t.leader, span, t.err = t.rig.awaitTerm(ctx, &t.fleet, since)
	}
	return span.Start - since
}

func (t *trial) note(event Event, gap time.Duration) {
	t.gaps.mu.Lock()
	defer t.gaps.mu.Unlock()
	t.gaps.samples[event] = append(t.gaps.samples[event], gap)
}
