// Command outside leads once on a Lease, from a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
)

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	lock, err := lease.New(config, os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		log.Fatal(err)
	}
	err = elector.Run(context.Background(), func(_ context.Context, term *election.Term) error {
		_, err := fmt.Println("leading with token", term.Token())
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
