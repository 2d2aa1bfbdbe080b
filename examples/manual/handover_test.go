package manual_test

import (
	"log"
	"net"
	"os"

	"github.com/leasehold/leasehold/election"
)

func Example_findTheLeader() {
	elector, err := election.New(lock, election.Config{Address: net.JoinHostPort(os.Getenv("POD_IP"), "8080")})
	check(err)
	go func() { check(elector.Follow(ctx)) }()
	for status := range elector.Observe(ctx) {
		log.Printf("the leader is at %q", status.Address)
	}
}
