package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
)

// Worker is the running program.
type Worker struct {
	Config
	drained chan struct{}
	terms   atomic.Int64
}

// Main runs campaign with a context that ends on SIGTERM, and exits with status 1 if it fails.
func Main(campaign func(context.Context, *Worker) error) {
	w := &Worker{drained: make(chan struct{})}
	if len(os.Args) != 2 {
		log.Fatalf("usage: %s CONFIG-AS-JSON", os.Args[0])
	}
	if err := json.Unmarshal([]byte(os.Args[1]), &w.Config); err != nil {
		log.Fatalf("read the configuration: %v", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, func() {
		time.Sleep(w.Drain)
		close(w.drained)
	})
	go w.reportUsage()
	err := campaign(ctx, w)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// Work takes steps for as long as leading says so, until a shutdown has
// drained. Closing wake makes it ask leading at once.
func (w *Worker) Work(token uint64, leading func() bool, wake <-chan struct{}) {
	term := int(w.terms.Add(1))
	ticker := time.NewTicker(cmp.Or(w.Step, 10*time.Millisecond))
	defer ticker.Stop()
	for last := false; ; {
		// Read the clock first. If we lead afterwards we led then, however long a pause came between.
		at := history.Now()
		if !leading() {
			return
		}
		emit(Event{Kind: Worked, At: at, Term: term, Token: token})
		if last {
			return
		}
		select {
		case <-ticker.C:
		case <-wake:
			wake = nil
		case <-w.drained:
			last = true
		}
	}
}

func (w *Worker) reportUsage() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		if w.CollectGarbage {
			runtime.GC()
		}
		metrics.Read(heap)
		emit(Event{Kind: Used, At: history.Now(), Usage: Usage{Goroutines: runtime.NumGoroutine(), HeapBytes: heap[0].Value.Uint64()}})
		time.Sleep(time.Second)
	}
}

// emit makes one write per line, so a kill never leaves half of one.
func emit(event Event) {
	if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
		log.Fatal(err)
	}
}
