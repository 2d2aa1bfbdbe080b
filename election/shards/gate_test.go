package shards_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
)

func TestGateIsOpenOnlyAtTheOwnerAndDrainsBeforeAMove(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, c *crew) {
		a := c.join("a")
		var drained atomic.Bool
		go func() {
			// The gate is made in the middle of a term.
			assert.NoError(t, a.Gate(1).Do(t.Context(), func(ctx context.Context, term *election.Term) error {
				assert.Same(t, c.turn(1).term, term)
				<-ctx.Done()
				time.Sleep(time.Minute)
				drained.Store(true)
				return nil
			}))
		}()
		pass(time.Second)
		b := c.join("b")
		c.requireSpread([]int{2, 0}, a, b)
		require.NoError(t, b.Gate(1).Do(t.Context(), func(context.Context, *election.Term) error {
			assert.True(t, drained.Load())
			return nil
		}))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		step := func(context.Context, *election.Term) error { return nil }
		assert.ErrorIs(t, a.Gate(1).Do(ctx, step), context.DeadlineExceeded)
		b.stop()
		assert.NoError(t, a.Gate(1).Do(t.Context(), step), "it opens again when the shard comes back")
		assert.PanicsWithValue(t, "shards: there is no shard 2; those of memory/billing are 0 to 1", func() { a.Gate(2) })
	})
}

type accepting struct{}

func (accepting) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK}, nil
}

func TestWorkWritesThroughItsGateFromStartToDrain(t *testing.T) {
	inBubble(t, 50, func(t *testing.T, c *crew) {
		g, err := shards.New(c.lock, c.count, election.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		write := func(ctx context.Context, shard int) error {
			_, err := g.Gate(shard).Transport(accepting{}).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPut, "/", nil)) //nolint:bodyclose // It has none.
			return err
		}
		assert.ErrorIs(t, write(t.Context(), 0), election.ErrStandby)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.NoError(t, g.Run(ctx, func(ctx context.Context, shard int, term *election.Term) error {
			assert.NoError(t, write(ctx, shard))
			<-ctx.Done()
			return write(term.Context(), shard)
		}))
		assert.EqualValues(t, c.count, g.Stats().Terms)
		assert.ErrorIs(t, write(t.Context(), 0), election.ErrStandby)
	})
}
