package election_test

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

func ExampleElector_Run() {
	// In production, a lock from lease.New or etcd.New.
	elector, err := election.New(memory.New("billing"), election.Config{Identity: "billing-0"})
	if err != nil {
		log.Fatal(err)
	}
	ctx, shutDown := context.WithCancel(context.Background())
	defer shutDown()

	err = elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		fmt.Println("leader:", elector.Status().Leader)
		shutDown()
		<-ctx.Done()
		fmt.Println("still leading during the drain:", term.Valid())
		return ctx.Err()
	})
	fmt.Println("result:", err)
	// Output:
	// leader: billing-0
	// still leading during the drain: true
	// result: <nil>
}

func ExampleConfig_BindFlags() {
	var config election.Config
	flags := flag.NewFlagSet("billing", flag.ExitOnError)
	config.BindFlags(flags)
	if err := flags.Parse([]string{"--leader-election-lease-duration=60s"}); err != nil {
		log.Fatal(err)
	}

	config, err := config.Resolve()
	fmt.Println(config.LeaseDuration, config.RenewDeadline, config.RetryPeriod, err)
	// Output: 1m0s 40s 2s <nil>
}
