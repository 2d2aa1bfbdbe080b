package shards_test

import (
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
)

func TestDeadReplicasShardsMoveAtOnceWithProof(t *testing.T) {
	inBubble(t, 6, func(t *testing.T, c *crew) {
		// The ledger would take this replica for a second owner, as it only plays dead.
		dying := c.lock.Client()
		g, err := shards.New(dying, c.count, election.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { assert.NoError(t, g.RunGates(t.Context())) })
		pass(time.Second)
		assert.NotNil(t, g.Term(0).ProofFile())
		seat, err := siblingsOf(c.lock)("seat-1")
		require.NoError(t, err)
		seen, err := seat.Dial(false).Get(t.Context())
		require.NoError(t, err)
		file := "/dev/shm/leasehold-" + seen.ClaimID()

		b := c.join("b")
		dying.Hang()
		pass(time.Second)
		c.requireSpread([]int{3}, b)
		// What a dead process leaves: a file that nobody has locked.
		require.NoError(t, os.Remove(file))
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		pass(time.Second / 2)
		c.requireSpread([]int{6}, b)
		assert.NoFileExists(t, file)
		assert.Equal(t, 1, b.log.count("took the seat of a replica that is gone"))
	})
}
