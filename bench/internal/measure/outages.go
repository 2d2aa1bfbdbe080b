package measure

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Survival is how a contender's elections came through an outage.
type Survival struct {
	Contender Contender
	Outage    time.Duration
	// Silent is set if the store ignored everybody, instead of refusing.
	Silent bool
	// Of the Elections, so many Kept their leader's work alive, and so many of those were Prompt: it worked within a second.
	Elections, Kept, Prompt int
	// Resumed is the time from the store's return until anybody works.
	Resumed Quantiles
	Shared  time.Duration

	mu   sync.Mutex
	gaps []time.Duration
}

// ThroughOutages takes the store away from all candidates of each election.
func (r *Rig) ThroughOutages(ctx context.Context) ([]*Survival, error) {
	var cells []*Survival
	elections := 0
	for _, outage := range r.Outages {
		for _, silent := range []bool{false, true} {
			for _, c := range r.Contenders {
				cell := &Survival{Contender: c, Outage: outage, Silent: silent, Elections: r.OutageTrials}
				if c.Backend != Lease || !c.Ours() || c.Basic {
					cell.Elections = (r.OutageTrials + 9) / 10
				}
				cells, elections = append(cells, cell), elections+cell.Elections
			}
		}
	}
	crowds, err := r.launchCrowds()
	defer crowds.kill()
	if err != nil {
		return nil, err
	}
	// The outages end at different times, or the handshakes after them would measure the machine.
	rampUp, longest := time.Duration(elections)*100*time.Millisecond, slices.Max(r.Outages)
	jobs := r.jobs(ctx)
	for _, cell := range cells {
		for range cell.Elections {
			jobs.start(cell.Contender, func(ctx context.Context) error {
				pauseUpTo(ctx, rampUp+longest-cell.Outage)
				return r.surviveOne(ctx, crowds[cell.Contender.Library], cell)
			})
		}
	}
	err = jobs.wait()
	for _, cell := range cells {
		cell.Resumed = quantilesOf(cell.gaps)
	}
	return cells, err
}

type wire interface {
	Addr() string
	Heal()
	Close()
}

func (r *Rig) wireFor(cell *Survival) (w wire, fail func(), err error) {
	if cell.Silent {
		hole, err := newBlackHole(r.address(cell.Contender))
		return hole, hole.Cut, err
	}
	tcp, err := relay.NewTCP(r.address(cell.Contender))
	return tcp, tcp.Refuse, err
}

func (r *Rig) surviveOne(ctx context.Context, crowd *fleet.Process, cell *Survival) error {
	wire, fail, err := r.wireFor(cell)
	if err != nil {
		return err
	}
	defer wire.Close()
	var election fleet.Fleet
	defer election.Close()
	if err := r.elect(ctx, &election, crowd, cell.Contender, r.via(cell.Contender, wire.Addr())); err != nil {
		return err
	}
	leader, _, err := r.awaitTerm(ctx, &election, 0)
	if err != nil {
		return err
	}
	from := history.Now()
	fail()
	proc.Sleep(ctx, cell.Outage)
	back := history.Now()
	wire.Heal()
	// A stretched term may have lasted through the outage.
	successor, term, err := r.awaitTerm(ctx, &election, 0)
	if err != nil {
		return err
	}
	// One that ends or is displaced right away hasn't survived.
	proc.Sleep(ctx, r.Timings.RetryPeriod)
	gap := max(term.Start-back, 0)

	cell.mu.Lock()
	defer cell.mu.Unlock()
	if successor == leader && restartsOf(cell.Contender, &election, from, history.Now()) == 0 {
		if cell.Kept++; gap <= time.Second {
			cell.Prompt++
		}
	}
	cell.gaps, cell.Shared = append(cell.gaps, gap), cell.Shared+election.History().Tally(from, history.Now()).Shared
	return crowd.Err()
}

// restartsOf counts each lost term of work that has no gate.
func restartsOf(c Contender, election *fleet.Fleet, from, to time.Duration) int {
	if !c.Gated {
		return election.History().Tally(from, to).Ended
	}
	return len(slices.DeleteFunc(election.Events(worker.Restarted), func(e worker.Event) bool { return e.At < from || e.At >= to }))
}
