package lease_test

import (
	"context"
	"fmt"
	"log"
	"os/signal"
	"sync"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
)

func work(ctx context.Context, term *election.Term) error {
	log.Println("leading with token", term.Token())
	<-ctx.Done()
	return nil
}

func Example() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	lock, err := lease.New(config, "", "billing")
	if err != nil {
		log.Fatal(err)
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := elector.Run(ctx, work); err != nil {
		log.Fatal(err)
	}
}

func ExampleNew() {
	config := &rest.Config{Host: "https://127.0.0.1:6443"}
	lock, err := lease.New(config, "shop", "billing", lease.WithLabels(map[string]string{"app": "billing"}), lease.WithEvents())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lock.Stores()[0].Name())
	// Output: lease/shop/billing
}

// One election per shard, over the same few connections.
func ExampleWithTransport() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	shared, err := lease.NewTransport(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var running sync.WaitGroup
	for shard := range 1000 {
		lock, err := lease.New(config, "", fmt.Sprint("shard-", shard), lease.WithTransport(shared))
		if err != nil {
			log.Fatal(err)
		}
		elector, err := election.New(lock, election.Config{})
		if err != nil {
			log.Fatal(err)
		}
		running.Go(func() {
			if err := elector.Run(ctx, work); err != nil {
				log.Fatal(err)
			}
		})
	}
	running.Wait()
}
