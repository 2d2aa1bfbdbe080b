package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
)

const defaultStep = 10 * time.Millisecond

// Candidate is one contender for a lock.
type Candidate struct {
	Config
	id            int
	drained       chan struct{}
	terms, drains atomic.Int64
}

// Campaign runs one candidate until ctx ends. An error ends the process with status 1.
type Campaign func(ctx context.Context, c *Candidate) error

// Main serves the commands.
func Main(campaign Campaign) {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	var stops []context.CancelFunc
	for commands := json.NewDecoder(os.Stdin); ; {
		var command Command
		switch err := commands.Decode(&command); {
		case err != nil:
			log.Fatalf("read a command: %v", err)
		case command.Start != nil && len(command.Start.Locks) == 0:
			log.Fatal("no lock is given")
		case command.Start != nil:
			stops = append(stops, start(ctx, campaign, &Candidate{Config: *command.Start, id: len(stops), drained: make(chan struct{})}))
		case command.Stop != nil:
			stops[*command.Stop]()
		default:
			emit(Event{Kind: Used, Usage: usage(command.Weigh)})
		}
	}
}

func start(ctx context.Context, campaign Campaign, c *Candidate) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		time.Sleep(c.Drain)
		close(c.drained)
	})
	go func() {
		if err := campaign(ctx, c); err != nil {
			log.Fatal(err)
		}
		if !c.Crowded {
			os.Exit(0)
		}
	}()
	return stop
}

// Work takes steps for as long as leading says so, until a shutdown has
// drained. Closing wake makes it ask leading at once.
func (c *Candidate) Work(token uint64, leading func() bool, wake <-chan struct{}) {
	c.work(0, Term{Token: token, Valid: leading, Over: wake}, c.drained)
}

// WorkOn takes steps during a term, of a shard if there are any, until the end of ctx has drained.
func (c *Candidate) WorkOn(ctx context.Context, shard int, term Term) {
	// The peers' workers have no more than this, and memory is compared.
	if c.Drain == 0 {
		c.work(shard, term, ctx.Done())
		return
	}
	drained := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		if c.drains.Add(1) == 1 || !c.DrainsOne {
			time.Sleep(c.Drain)
		}
		close(drained)
	})()
	c.work(shard, term, drained)
}

func (c *Candidate) work(shard int, term Term, drained <-chan struct{}) {
	event := Event{Kind: Worked, Candidate: c.id, Term: int(c.terms.Add(1)), Shard: shard, Token: term.Token}
	ticker := time.NewTicker(cmp.Or(c.Step, defaultStep))
	defer ticker.Stop()
	// Read the clock first. If we lead afterwards we led then, however long a pause came between.
	for at, last := history.Now(), false; term.Valid(); at = history.Now() {
		event.At = at
		emit(event)
		if last {
			break
		}
		select {
		case <-ticker.C:
		case <-term.Over:
			term.Over = nil
		case <-drained:
			last = true
		}
	}
	if c.ReportsEnd() && event.At != 0 {
		event.Kind, event.At = Ended, history.Now()
		emit(event)
	}
}

// Term is what a gate shows a step, or a group its work. Over is closed at its end, and tells one term from another.
type Term struct {
	Token uint64
	Valid func() bool
	Over  <-chan struct{}
}

// WorkBehind takes each step through gate, until that fails or the end of work has drained.
// A Crowded candidate takes one step for each whole term.
func (c *Candidate) WorkBehind(work context.Context, gate func(ctx context.Context, step func(Term)) error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(work, func() { time.AfterFunc(c.Drain, cancel) })()
	event := Event{Kind: Worked, Candidate: c.id}
	var over <-chan struct{}
	step := func(term Term) {
		if c.Crowded {
			c.Work(term.Token, term.Valid, term.Over)
			return
		}
		// Within a term only the gate vouches for the time read before it. The first step has waited since.
		if term.Over != over {
			if event.At = history.Now(); !term.Valid() {
				return
			}
			over, event.Term, event.Token = term.Over, int(c.terms.Add(1)), term.Token
		}
		emit(event)
	}
	for event.At = history.Now(); gate(ctx, step) == nil; event.At = history.Now() {
		if !c.Crowded {
			time.Sleep(cmp.Or(c.Step, defaultStep))
		}
	}
}

// Restarted reports that gated work was stopped for good.
func (c *Candidate) Restarted() { emit(Event{Kind: Restarted, At: history.Now(), Candidate: c.id}) }

// Stretched reports a change of the lease in force.
func (c *Candidate) Stretched(lease time.Duration) {
	emit(Event{Kind: Stretched, At: history.Now(), Candidate: c.id, Lease: lease})
}

// Sharing returns a function that opens a client for each candidate, and one for all that are Shared.
func Sharing[Client any](open func(*Candidate) (Client, error)) func(*Candidate) (Client, error) {
	var once sync.Once
	var client Client
	var err error
	return func(c *Candidate) (Client, error) {
		if !c.Shared {
			return open(c)
		}
		once.Do(func() { client, err = open(c) })
		return client, err
	}
}

var requests, writes atomic.Int64

// Sent counts one request.
func Sent(write bool) {
	requests.Add(1)
	if write {
		writes.Add(1)
	}
}

func usage(weigh bool) Usage {
	u := Usage{Requests: requests.Load(), Writes: writes.Load()}
	if weigh {
		// The second collection empties the pools.
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		u.Goroutines, u.HeapBytes, u.StackBytes = runtime.NumGoroutine(), stats.HeapAlloc, stats.StackInuse
	}
	return u
}

// emit makes one write per line, so lines never mix and a kill never leaves half of one.
func emit(event Event) {
	if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
		log.Fatal(err)
	}
}
