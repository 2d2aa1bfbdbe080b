// Package host is the part that all host programs share. A host runs many
// candidates of one library in one process. It reads Commands from standard
// input and writes Events to standard output, both as JSON.
package host

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Candidate says what to campaign for.
type Candidate struct {
	ID    int
	Locks []worker.Lock
	Server
	worker.Timings
	// Tuned gives client-go a request timeout of half RenewDeadline, and ReleaseOnCancel.
	Tuned bool
	// Shared candidates use the same connections, as far as the library can.
	Shared bool
}

// Server is a Kubernetes API server, or else an etcd member without TLS.
type Server struct {
	Address, Token string
	CA             []byte
}

// Command has one field set.
type Command struct {
	Start *Candidate `json:",omitempty"`
	// Stop shuts a candidate down cleanly.
	Stop int `json:",omitempty"`
	// Count asks for Traffic, and Weigh for Memory, which takes a garbage collection.
	Count, Weigh bool `json:",omitempty"`
}

// Event has one of Work, Traffic and Memory set.
type Event struct {
	Work    *Work    `json:",omitempty"`
	Traffic *Traffic `json:",omitempty"`
	Memory  *Memory  `json:",omitempty"`
}

// Work is the beginning or the end of a candidate's work, on the clock of history.Now.
type Work struct {
	ID    int
	At    time.Duration
	Token uint64
	Ended bool
}

// Memory is what the process holds of its runtime.
type Memory struct {
	Goroutines int
	// LiveBytes are the heap that survives a collection, and the stacks.
	LiveBytes uint64
}

// Campaign runs one candidate until ctx ends.
type Campaign func(ctx context.Context, c *Candidate) error

// Main serves commands until standard input ends.
func Main(campaign Campaign) {
	stops := map[int]context.CancelFunc{}
	for commands := json.NewDecoder(os.Stdin); ; {
		var command Command
		switch err := commands.Decode(&command); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			log.Fatal(err)
		case command.Start != nil:
			stops[command.Start.ID] = start(campaign, command.Start)
		case command.Stop != 0:
			stops[command.Stop]()
		case command.Count:
			emit(Event{Traffic: &Traffic{Requests: requests.Load(), Writes: writes.Load()}})
		case command.Weigh:
			emit(Event{Memory: weigh()})
		}
	}
}

func start(campaign Campaign, c *Candidate) context.CancelFunc {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		if err := campaign(ctx, c); err != nil {
			log.Fatal(err)
		}
	}()
	return stop
}

// Work reports that the candidate works until term ends.
func (c *Candidate) Work(term context.Context, token uint64) {
	if term.Err() != nil {
		return
	}
	emit(Event{Work: &Work{ID: c.ID, At: history.Now(), Token: token}})
	<-term.Done()
	emit(Event{Work: &Work{ID: c.ID, At: history.Now(), Ended: true}})
}

// Sharing makes a client for each candidate, and one for all that are Shared.
type Sharing[Client any] struct {
	once   sync.Once
	client Client
	err    error
}

// For returns c's client.
func (s *Sharing[Client]) For(c *Candidate, open func(*Candidate) (Client, error)) (Client, error) {
	if !c.Shared {
		return open(c)
	}
	s.once.Do(func() { s.client, s.err = open(c) })
	return s.client, s.err
}

func weigh() *Memory {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &Memory{Goroutines: runtime.NumGoroutine(), LiveBytes: stats.HeapAlloc + stats.StackInuse}
}

// emit makes one write per line, so lines never mix.
func emit(event Event) {
	if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
		log.Fatal(err)
	}
}
