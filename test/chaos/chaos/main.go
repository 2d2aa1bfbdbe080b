// Command chaos is what `make chaos` runs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/test/chaos"
)

func main() {
	log.SetFlags(0)
	options := chaos.Options{Progress: os.Stderr}
	flag.Uint64Var(&options.Seed, "seed", uint64(rand.Uint32()), "decides the schedule; a new one is drawn for each run")
	flag.DurationVar(&options.Duration, "duration", time.Minute, "run for at least this long")
	flag.IntVar(&options.Faults, "faults", 1, "inject at least this many faults")
	keep := flag.Bool("keep", false, "keep the histories and logs even if nothing fails")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Printf("unexpected argument %q; give flags only, such as -duration 10m", flag.Arg(0))
		os.Exit(2)
	}
	if err := run(options, *keep); err != nil {
		log.Fatalf("%v\nreplay: %s", err, options.Replay())
	}
}

func run(options chaos.Options, keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log.Printf("seed %d: building the workers and starting the servers", options.Seed)
	report, err := chaos.Run(ctx, options)
	fmt.Print(report)
	if err == nil {
		err = report.Err()
	}
	if err == nil && !keep {
		return nil
	}
	dir, saveErr := report.Save()
	log.Printf("histories and logs: %s", dir)
	return errors.Join(err, saveErr)
}
