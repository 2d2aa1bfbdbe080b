package shards_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/election/shards"
)

func TestNewRefusesWhatCannotWork(t *testing.T) {
	lock := memory.New("a")
	both, err := multi.New(lock, memory.New("b"))
	require.NoError(t, err)
	cramped := seated{lock.Stores()[0], func(string) (driver.Store, error) { return nil, errors.New("too long") }}
	for _, c := range []struct {
		lock  election.Lock
		count int
		want  string
	}{
		{lock, 0, "(0) must be between 1 and 20000"},
		{lock, -1, "(-1) must be between"},
		{lock, 20_001, "(20001) must be between"},
		{nil, 1, "a lock is nil"},
		{both, 1, "a single store, but the lock joins 2 (memory/a, memory/b)"},
		{election.AlwaysLead(), 1, "use memory.New"},
		{driver.Single(struct{ driver.Store }{lock.Stores()[0]}), 1, "doesn't implement driver.Family"},
		{cramped, 1, "no room for those of its seats: too long"},
	} {
		_, err := shards.New(c.lock, c.count, election.Config{})
		assert.ErrorContains(t, err, c.want)
	}
	_, err = shards.New(lock, 1, election.Config{RetryPeriod: -1})
	assert.ErrorContains(t, err, "RetryPeriod")
}

func TestKeysNeverChangeTheirShard(t *testing.T) {
	// SHA-256 of "abc" begins with these bytes, and of nothing with those.
	assert.EqualValues(t, uint64(0xba7816bf8f01cfea)%1000, shards.Of("abc", 1000))
	assert.EqualValues(t, uint64(0xe3b0c44298fc1c14)%7, shards.Of("", 7))
	assert.PanicsWithValue(t, "shards: Of needs a count of at least 1, and got 0", func() { shards.Of("abc", 0) })
}

func TestOnlyWhatMustMoveDoes(t *testing.T) {
	inBubble(t, 1200, func(t *testing.T, c *crew) {
		a, b, third := c.join("a"), c.join("b"), c.join("c")
		c.requireSpread([]int{400, 400, 400}, a, b, third)
		c.newTerms()
		lines := a.log.count("\n")

		d := c.join("d")
		c.requireSpread([]int{300, 300, 300, 300}, a, b, third, d)
		assert.Equal(t, 300, c.newTerms())
		assert.Equal(t, lines+1, a.log.count("\n"))
		assert.Contains(t, a.log.String(), "msg=rebalanced lock=memory/billing owned=300 gained=0 given=100 replicas=4")

		b.stop()
		pass(time.Second)
		require.NoError(t, b.ended(t))
		c.requireSpread([]int{400, 400, 400}, a, third, d)
		assert.Equal(t, 300, c.newTerms())
		pass(time.Minute)
		assert.Zero(t, c.newTerms())
	})
}

func TestRequestsDoNotGrowWithTheShards(t *testing.T) {
	steady := func(count int) (requests uint64) {
		inBubble(t, count, func(_ *testing.T, c *crew) {
			a, _, _ := c.join("a"), c.join("b"), c.join("c")
			before := a.requests()
			pass(2 * time.Minute)
			requests = a.requests() - before
		})
		return requests
	}
	few, many := steady(3), steady(3000)
	assert.InEpsilon(t, few, many, 0.1)
	assert.LessOrEqual(t, many, uint64(2*60), "twice a plain leader's")
}

func TestSlowDrainHoldsUpNoOtherShard(t *testing.T) {
	inBubble(t, 10, func(t *testing.T, c *crew) {
		a := c.joinWith("a", func(ctx context.Context, shard int, term *election.Term) error {
			if <-ctx.Done(); shard == 9 && strings.Contains(context.Cause(ctx).Error(), "moving") {
				time.Sleep(time.Minute)
				assert.True(t, term.Valid(), "the term lasts through the drain")
			}
			return context.Cause(ctx)
		})
		b := c.join("b")
		c.requireSpread([]int{6, 4}, a, b)
		pass(time.Minute)
		c.requireSpread([]int{5, 5}, a, b)
		assert.Zero(t, a.Stats().Failures)
	})
}

func TestShutdownReturnsTheFailureOfADrain(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, c *crew) {
		failure := errors.New("flush failed")
		a := c.joinWith("a", func(ctx context.Context, shard int, _ *election.Term) error {
			if <-ctx.Done(); shard == 2 {
				time.Sleep(time.Minute)
				return failure
			}
			return ctx.Err()
		})
		a.stop()
		pass(time.Second)
		assert.Equal(t, election.Draining, a.Status().State)
		assert.Equal(t, 1, a.Status().Owned)
		pass(time.Minute)
		assert.ErrorIs(t, a.ended(t), failure)
		assert.EqualError(t, a.result, "shard 2: flush failed")
	})
}

func TestRunRunsOnceAtATimeAndAgain(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, c *crew) {
		a := c.join("a")
		assert.ErrorContains(t, a.Run(t.Context(), nil), "the work is nil")
		assert.ErrorContains(t, a.RunGates(t.Context()), "already running")
		a.stop()
		pass(time.Second)
		assert.Equal(t, election.Idle, a.Status().State)
		go func() { assert.NoError(t, a.RunGates(t.Context())) }()
		pass(time.Second)
		assert.Equal(t, 4, a.Status().Owned)
	})
}

func TestEveryReplicaKnowsTheSpread(t *testing.T) {
	inBubble(t, 5, func(t *testing.T, c *crew) {
		a := c.join("a")
		updates := a.Observe(t.Context())
		assert.Equal(t, 5, (<-updates).Owned)
		b := c.join("b")
		update := <-updates
		assert.WithinDuration(t, time.Now(), update.AsOf, 2*time.Second)
		assert.Equal(t, shards.Status{
			Lock: "memory/billing", Identity: "a", State: election.Leading, Count: 5, Owned: 3, Seat: 1, AsOf: update.AsOf,
			Replicas: []shards.Replica{{Identity: "a", Address: "a:80", Seat: 1, Shards: 3, Share: 3}, {Identity: "b", Address: "b:80", Seat: 2, Shards: 2, Share: 2}},
		}, update)
		for shard := range 5 {
			turn := c.turn(shard)
			for _, r := range []*replica{a, b} {
				identity := turn.owner.Status().Identity
				owner, err := r.Owner(shard)
				require.NoError(t, err)
				assert.Equal(t, shards.Owner{Identity: identity, Address: identity + ":80", Self: r == turn.owner, AsOf: r.Status().AsOf}, owner)
				assert.Equal(t, r == turn.owner, r.Term(shard) == turn.term)
			}
		}
		_, err := a.Owner(5)
		assert.ErrorContains(t, err, "no shard 5")
		assert.Nil(t, a.Term(-1))

		reply := httptest.NewRecorder()
		b.StatusHandler().ServeHTTP(reply, nil)
		assert.Contains(t, reply.Body.String(), `"state":"leading","count":5,"owned":2,"seat":2`)
	})
}

func TestSeatsAndTableDoNotGrowWithRollouts(t *testing.T) {
	inBubble(t, 6, func(t *testing.T, c *crew) {
		var seats sync.Map
		lock := seated{c.lock.Stores()[0], func(suffix string) (driver.Store, error) {
			seats.Store(suffix, true)
			return siblingsOf(c.lock)(suffix)
		}}
		var running []*replica
		var size int
		for i := range 1003 {
			running = append(running, c.start(lock, election.Config{Identity: fmt.Sprintf("pod-%04d", i), NoProofOfDeath: true}, untilCancelled))
			if pass(time.Second); len(running) > 3 {
				running[0].stop()
				running = running[1:]
				pass(time.Second)
			}
			if i == 3 {
				size = len(c.record().Data)
			}
		}
		c.requireSpread([]int{2, 2, 2}, running...)
		assert.Len(t, c.record().Data, size)
		for suffix := range seats.Range {
			// New only tries the longest name.
			assert.Contains(t, []string{"seat-1", "seat-2", "seat-3", "seat-4", "seat-1000"}, suffix)
		}
	})
}

func TestAShardCostsAtMostTenKilobytes(t *testing.T) {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc + stats.StackInuse)
	}
	inBubble(t, 5000, func(t *testing.T, c *crew) {
		before := inUse()
		a := c.join("a")
		c.requireSpread([]int{c.count}, a)
		each := (inUse() - before) / c.count
		for shard := range c.count {
			a.Gate(shard)
		}
		t.Logf("%d bytes a shard, and %d with its gate", each, (inUse()-before)/c.count)
		assert.LessOrEqual(t, each, 10_000)
	})
}
