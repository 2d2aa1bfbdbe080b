package electiontest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/electiontest"
)

func TestTermNeverRevives(t *testing.T) {
	leader := electiontest.NewLeader(t.Context())
	leader.SetLeft(time.Second)
	require.Equal(t, time.Second, leader.Term().Left())
	leader.Lapse()
	leader.SetLeft(time.Hour)
	require.False(t, leader.Term().Valid())
	require.Greater(t, electiontest.NewLeader(t.Context()).Term().Token(), leader.Term().Token())
}

func TestEndOfTheParentIsAShutdown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	leader := electiontest.NewLeader(ctx)
	cancel()
	<-leader.Context().Done()
	require.NoError(t, leader.Term().Context().Err())
	require.True(t, leader.Term().Valid())
}

func TestTermOpensAGate(t *testing.T) {
	leader, gate := electiontest.NewLeader(t.Context()), election.NewGate()
	closed := make(chan error)
	go func() { closed <- leader.Run(gate.Open) }()
	require.NoError(t, gate.Do(t.Context(), func(ctx context.Context, term *election.Term) error {
		require.Same(t, leader.Term(), term)
		leader.Lose()
		<-ctx.Done()
		return nil
	}))
	<-closed
}
