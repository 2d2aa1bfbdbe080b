// Command shards shows a group's spread change as replicas join, leave and are cut off.
// They share one process and a lock in memory, so it needs no server.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
)

const count = 48

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// board shows which replica works on each shard, by the letter of its name.
type board struct {
	mu      sync.Mutex
	workers []byte
}

func (b *board) mark(shard int, letter byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.workers[shard] = letter
}

func (b *board) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.workers)
}

// replica is what each process of a service would run.
func replica(ctx context.Context, lock election.Lock, name string, b *board) error {
	group, err := shards.New(lock, count, election.Config{Identity: name, LeaseDuration: 3 * time.Second, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return group.Run(ctx, func(ctx context.Context, shard int, _ *election.Term) error {
		b.mark(shard, name[0])
		defer b.mark(shard, '.')
		<-ctx.Done()
		// Some shards take a while to drain. Each moves when it is done.
		time.Sleep(time.Duration(shard%2) * 200 * time.Millisecond)
		return nil
	})
}

func run(out io.Writer) error {
	lock, b := memory.New("tenants"), &board{workers: bytes.Repeat([]byte{'.'}, count)}
	ctx, stopAll := context.WithCancel(context.Background())
	defer stopAll()
	names := []string{"a", "b", "c", "d"}
	clients, stops, results := map[string]*memory.Lock{}, map[string]context.CancelFunc{}, make(chan error)

	began, shown := time.Now(), b.String()
	watch := func(event string, d time.Duration) {
		fmt.Fprintln(out, event)
		for end := time.Now().Add(d); time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
			if now := b.String(); now != shown {
				shown = now
				fmt.Fprintf(out, "  %4.1fs  %s\n", time.Since(began).Seconds(), now)
			}
		}
	}
	fmt.Fprintln(out, "Each letter is the replica that works on one shard. A dot is nobody.")
	for _, name := range names {
		client := lock.Client()
		ctx, stop := context.WithCancel(ctx)
		clients[name], stops[name] = client, stop
		go func() { results <- replica(ctx, client, name, b) }()
		watch(name+" joins", time.Second)
	}
	stops["b"]()
	watch("b shuts down", time.Second)
	clients["a"].Hang()
	watch("a is cut off from the store", 4*time.Second)
	clients["a"].Heal()
	watch("a is back", 2*time.Second)

	stopAll()
	var err error
	for range names {
		err = errors.Join(err, <-results)
	}
	return err
}
