package survey_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
)

// store answers each read with what get says.
type store struct {
	driver.Conn
	get func(context.Context) (driver.Observation, error)
}

func (s store) Name() string                                        { return "lease/shop/billing" }
func (s store) Endpoints() int                                      { return 1 }
func (s store) Dial(bool) driver.Conn                               { return s }
func (s store) Close()                                              {}
func (s store) Get(ctx context.Context) (driver.Observation, error) { return s.get(ctx) }

var held = driver.Observation{Record: driver.Record{State: driver.Held, Holder: "a", Duration: 15 * time.Second}}

func observe(t *testing.T, s store, limit time.Duration) *survey.Reader {
	reader := survey.Dial(t.Context(), s, 5*time.Second)
	survey.Observe(t.Context(), []*survey.Reader{reader}, limit)
	require.NoError(t, reader.Err)
	return reader
}

func TestEndOfTheObservationIsNoFaultOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A rate limiter or a server may refuse a request that is about to run out of time.
		hasty := store{get: func(ctx context.Context) (driver.Observation, error) {
			if deadline, _ := ctx.Deadline(); time.Until(deadline) < time.Second {
				return driver.Observation{}, context.DeadlineExceeded
			}
			return held, nil
		}}
		assert.Equal(t, survey.Unseen, observe(t, hasty, 3*time.Second).Pulse(time.Now()))
	})
}

func TestStoreMustVouchForLongerThanItWouldForTheDead(t *testing.T) {
	const lag = 9 * time.Second
	for name, c := range map[string]struct {
		vouches, limit time.Duration
		want           survey.Pulse
	}{
		"a live holder":            {time.Hour, time.Minute, survey.Renewing},
		"a live holder, just once": {time.Hour, lag, survey.Renewing},
		"too short a look":         {time.Hour, lag / 2, survey.Unseen},
		"a dead holder":            {lag - time.Second, time.Minute, survey.Stale},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				vouching := store{get: func(context.Context) (driver.Observation, error) {
					seen := held
					if time.Since(began) < c.vouches {
						seen.Alive, seen.AliveLag = true, lag
					}
					return seen, nil
				}}
				assert.Equal(t, c.want, observe(t, vouching, c.limit).Pulse(time.Now()))
			})
		})
	}
}
