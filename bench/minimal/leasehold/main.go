// Command leasehold is the least program that leasehold elects on a Lease.
package main

import (
	"context"
	"log"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
)

func main() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	lock, err := lease.New(config, "shop", "billing")
	if err != nil {
		log.Fatal(err)
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(elector.Run(context.Background(), func(ctx context.Context, _ *election.Term) error {
		<-ctx.Done()
		return nil
	}))
}
