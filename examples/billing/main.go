// Command billing is a small service of which only one replica may work at a
// time. It is elected on etcd, and prints a line for each invoice it issues.
// Start it in two terminals, each with an identity of its own, and stop the leader:
//
//	go run ./examples/billing -endpoints HOST:2379 -identity a
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var config election.Config
	flag.StringVar(&config.Identity, "identity", "", "this replica's name (default: the host name)")
	flag.DurationVar(&config.LeaseDuration, "lease", 15*time.Second, "how long to wait for a leader that has gone quiet")
	endpoints := flag.String("endpoints", "127.0.0.1:2379", "etcd's addresses, separated by commas")
	every := flag.Duration("every", time.Second, "the time between invoices")
	flag.Parse()

	lock, err := etcd.New(clientv3.Config{Endpoints: strings.Split(*endpoints, ",")}, "billing")
	if err != nil {
		return err
	}
	elector, err := election.New(lock, config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		// After a pause the context may end a moment late. Valid reads the clock.
		for ctx.Err() == nil && term.Valid() {
			// A real service would pass the token to its database, which refuses older ones.
			fmt.Printf("%s invoice issued with token %d\n", time.Now().Format(time.RFC3339Nano), term.Token())
			select {
			case <-ctx.Done():
			case <-time.After(*every):
			}
		}
		return nil
	})
}
