package electiontest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/electiontest"
)

// bill is the work under test.
func bill(send func(invoice int)) func(context.Context, *election.Term) error {
	return func(ctx context.Context, term *election.Term) error {
		for invoice := 1; ctx.Err() == nil && term.Valid(); invoice++ {
			send(invoice)
		}
		return context.Cause(ctx)
	}
}

func ExampleLeader_Lose() {
	leader := electiontest.NewLeader(context.Background())
	err := leader.Run(bill(func(invoice int) {
		if fmt.Println("sent", invoice); invoice == 2 {
			leader.Lose()
		}
	}))
	fmt.Println("lost:", errors.Is(err, election.ErrLost))
	// Output:
	// sent 1
	// sent 2
	// lost: true
}

func ExampleLeader_Lapse() {
	leader := electiontest.NewLeader(context.Background())
	_ = leader.Run(bill(func(invoice int) {
		leader.Lapse()
		fmt.Println("sent", invoice, "and the context's error is", leader.Context().Err())
	}))
	// Output: sent 1 and the context's error is <nil>
}

func ExampleLeader_Shutdown() {
	leader := electiontest.NewLeaderWithToken(context.Background(), 7)
	go leader.Shutdown()
	_ = leader.Run(func(ctx context.Context, term *election.Term) error {
		<-ctx.Done()
		fmt.Println("draining with token", term.Token(), "valid:", term.Valid())
		return nil
	})
	fmt.Println("afterwards valid:", leader.Term().Valid())
	// Output:
	// draining with token 7 valid: true
	// afterwards valid: false
}
