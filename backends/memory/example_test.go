package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

// A test deposes the leader to see that the work stops.
func ExampleLock_Depose() {
	lock := memory.New("billing")
	elector, err := election.New(lock, election.Config{Identity: "billing-0"})
	if err != nil {
		log.Fatal(err)
	}
	err = elector.RunOnce(context.Background(), func(ctx context.Context, _ *election.Term) error {
		lock.Depose()
		<-ctx.Done()
		return nil
	})
	fmt.Println(err)
	// Output: election: leadership lost: memory/billing was taken by usurper
}
