package shards_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

func TestPartitionMovesOnlyWhatWasOwned(t *testing.T) {
	inBubble(t, 60, func(t *testing.T, c *crew) {
		a, b, third := c.join("a"), c.join("b"), c.join("c")
		c.newTerms()
		term := c.turn(0).term
		require.Same(t, a, c.turn(0).owner)
		a.client.Hang()
		pass(window)
		assert.ErrorIs(t, context.Cause(term.Context()), election.ErrLost)
		assert.Zero(t, a.Status().Owned)
		assert.NoError(t, a.Check(nil))
		pass(lease + time.Second - window)
		c.requireSpread([]int{0, 30, 30}, a, b, third)
		assert.Equal(t, 20, c.newTerms())
		assert.Equal(t, 1, a.log.count("lost the shards"))
		assert.EqualValues(t, 20, a.Stats().Losses["lapsed"])

		a.client.Heal()
		pass(lease)
		c.requireSpread([]int{20, 20, 20}, a, b, third)
	})
}

func TestOutageWithinTheWindowMovesNothing(t *testing.T) {
	for name, fault := range map[string]func(*memory.Lock){
		"silent": (*memory.Lock).Hang, "failing": func(l *memory.Lock) { l.Fail(errors.New("no route")) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 10, func(t *testing.T, c *crew) {
				a, b := c.join("a"), c.join("b")
				c.newTerms()
				for range 10 {
					fault(a.client)
					fault(b.client)
					pass(8 * time.Second)
					a.client.Heal()
					b.client.Heal()
					pass(20*time.Second + 300*time.Millisecond)
				}
				c.requireSpread([]int{5, 5}, a, b)
				assert.Zero(t, c.newTerms())
			})
		})
	}
}

func TestTamperedTableStopsEveryShardAndIsWaitedOut(t *testing.T) {
	for name, tamper := range map[string]func(c *crew, old driver.Record){
		"was deleted": func(c *crew, _ driver.Record) { c.lock.Delete() },
		"was garbled or replaced": func(c *crew, _ driver.Record) {
			record := c.record().Record
			record.Data = record.Data[:len(record.Data)-3]
			c.overwrite(record)
		},
		"went back": (*crew).overwrite,
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 12, func(t *testing.T, c *crew) {
				a := c.join("a")
				old := c.record().Record
				b, unaware := c.join("b"), c.join("unaware")
				unaware.client.Hang()
				tamper(c, old)
				pass(time.Second)
				c.requireSpread([]int{0, 0, 4}, a, b, unaware)
				// The slower of the two may see only what the other put in its place.
				assert.Contains(t, a.log.String()+b.log.String(), "the table of shards "+name)
				pass(window)
				c.requireSpread([]int{0, 0, 0}, a, b, unaware)
				unaware.client.Heal()
				pass(2 * lease)
				c.requireSpread([]int{4, 4, 4}, a, b, unaware)
			})
		})
	}
}

func TestCountChangesInARollingUpdate(t *testing.T) {
	inBubble(t, 8, func(t *testing.T, c *crew) {
		a, b := c.join("a"), c.join("b")
		c.count = 20
		first := c.join("new-1")
		assert.Contains(t, first.Status().Reason, "the group has 8 shards and this replica 20")
		_, err := first.Owner(0)
		assert.ErrorContains(t, err, "keys would map differently")
		assert.NoError(t, first.Check(nil))
		a.stop()
		second := c.join("new-2")
		pass(time.Minute)
		c.requireSpread([]int{8, 0, 0}, b, first, second)
		assert.Equal(t, 1, first.log.count("keys would map differently"))
		b.stop()
		pass(2 * time.Second)
		c.requireSpread([]int{10, 10}, first, second)
	})
}

func TestCountChangesAfterTheLastOldReplicaIsCutOff(t *testing.T) {
	inBubble(t, 8, func(_ *testing.T, c *crew) {
		old := c.join("old")
		c.count = 3
		next := c.join("new")
		old.client.Hang()
		pass(lease + time.Second)
		c.requireSpread([]int{0, 3}, old, next)
	})
}

func TestDeniedSeatIsNamedAndHoldsNobodyUp(t *testing.T) {
	inBubble(t, 8, func(t *testing.T, c *crew) {
		a, seats := c.join("a"), c.lock.Client()
		seats.Fail(&driver.DeniedError{Verb: "get", Resource: "leases", Namespace: "shop"})
		b := c.start(seated{c.lock.Stores()[0], siblingsOf(seats)}, election.Config{Identity: "b"}, untilCancelled)
		pass(time.Minute)
		c.requireSpread([]int{8, 0}, a, b)
		assert.Contains(t, b.Status().Reason, `not allowed to get leases in namespace "shop"`)
		assert.Regexp(t, `level=ERROR msg="denied.* lock=memory/billing.seat-2 verb=get`, b.log.String())
		seats.Heal()
		pass(time.Minute)
		c.requireSpread([]int{4, 4}, a, b)
	})
}

func TestFailingWorkIsRetriedWithoutFloodingTheLog(t *testing.T) {
	inBubble(t, 100, func(t *testing.T, c *crew) {
		healsAt := time.Now().Add(10 * time.Second)
		a := c.joinWith("a", func(ctx context.Context, shard int, term *election.Term) error {
			if shard > 0 && time.Now().Before(healsAt) {
				return errors.New("database is down")
			}
			return untilCancelled(ctx, shard, term)
		})
		healthy := c.turn(0).term
		pass(time.Minute)
		c.requireSpread([]int{100}, a)
		assert.True(t, healthy.Valid())
		assert.Equal(t, 1, a.log.count("database is down"))
		assert.EqualValues(t, c.newTerms()-100, a.Stats().Failures)
		assert.Less(t, a.Stats().Failures, uint64(99*20))
	})
}

func TestOverrunNamesTheShardAndFailsTheProbe(t *testing.T) {
	inBubble(t, 8, func(t *testing.T, c *crew) {
		unstick := make(chan struct{})
		a := c.joinWith("a", func(ctx context.Context, shard int, _ *election.Term) error {
			if <-ctx.Done(); shard == 1 {
				<-unstick
			}
			return nil
		})
		b := c.join("b")
		a.client.Hang()
		for a.Check(nil) == nil && c.turn(1).owner == a {
			pass(100 * time.Millisecond)
		}
		pass(time.Second / 4)
		assert.Same(t, a, c.turn(1).owner, "Run must return before the next owner starts")
		assert.ErrorIs(t, a.ended(t), election.ErrOverrun)
		assert.NotErrorIs(t, a.result, election.ErrLost)
		assert.ErrorContains(t, a.result, "shard 1 of memory/billing")
		assert.ErrorIs(t, a.RunGates(t.Context()), election.ErrOverrun)
		reply := httptest.NewRecorder()
		a.HealthHandler().ServeHTTP(reply, nil)
		assert.Equal(t, http.StatusInternalServerError, reply.Code)

		close(unstick)
		pass(lease)
		assert.NoError(t, a.Check(nil))
		c.requireSpread([]int{0, 8}, a, b)
	})
}

func TestFromOneLeaderToShardsAndBack(t *testing.T) {
	inBubble(t, 8, func(t *testing.T, c *crew) {
		lead := func() (*election.Elector, context.CancelFunc) {
			e, err := election.New(c.lock, election.Config{Identity: "plain", Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			ctx, stop := context.WithCancel(t.Context())
			go func() { assert.NoError(t, e.Run(ctx, election.NewGate().Open)) }()
			pass(time.Second)
			return e, stop
		}
		leader, stop := lead()
		token := leader.Status().Token
		a := c.join("a")
		pass(time.Minute)
		assert.Contains(t, a.Status().Reason, "plain leads a plain election")
		c.requireSpread([]int{0}, a)
		stop()
		pass(time.Second)
		c.requireSpread([]int{8}, a)
		assert.Greater(t, c.turn(0).term.Token(), token)

		leader, stop = lead()
		defer stop()
		pass(time.Hour)
		assert.False(t, leader.Status().IsLeader())
		assert.Contains(t, leader.Status().Reason, "is a group of shards")
		c.requireSpread([]int{8}, a)
		a.stop()
		pass(time.Second)
		c.lock.Delete()
		pass(lease + time.Second)
		require.True(t, leader.Status().IsLeader(), leader.Status().Reason)
		assert.Greater(t, leader.Status().Token, c.turn(0).term.Token())
	})
}
