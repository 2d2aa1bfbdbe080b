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
	"github.com/leasehold/leasehold/internal/timing"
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

func observe(t *testing.T, s survey.Store, limit time.Duration) *survey.Reader {
	reader := survey.Dial(t.Context(), s, survey.Settings{Timings: timing.Default, Timeout: 5 * time.Second})
	survey.Observe(t.Context(), []*survey.Reader{reader}, limit, survey.Undecided)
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
		assert.Equal(t, survey.Unseen, observe(t, hasty, 3*time.Second).Pulse)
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
				assert.Equal(t, c.want, observe(t, vouching, c.limit).Pulse)
			})
		})
	}
}

func TestHolderIsStaleOnceACandidateWouldTakeOver(t *testing.T) {
	for stored, wait := range map[time.Duration]time.Duration{time.Second: timing.Default.LeaseDuration, time.Minute: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			quiet := held
			quiet.Duration = stored
			s := store{get: func(context.Context) (driver.Observation, error) { return quiet, nil }}
			assert.Equal(t, survey.Unseen, observe(t, s, wait-time.Millisecond).Pulse)
			assert.Equal(t, survey.Stale, observe(t, s, wait).Pulse)
		})
	}
}

// lagging has a watch that delivers one state.
type lagging struct {
	store
	event driver.Observation
}

func (l lagging) Dial(bool) driver.Conn { return l }

func (l lagging) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	deliver(l.event)
	<-ctx.Done()
	return ctx.Err()
}

func TestEarlierRenewalFromAWatchIsNoSignOfLife(t *testing.T) {
	for revision, want := range map[uint64]survey.Pulse{1: survey.Unseen, 3: survey.Renewing} {
		synctest.Test(t, func(t *testing.T) {
			read, event := held, held
			read.Revision, event.Revision, event.Renewed = 2, revision, time.Now()
			s := store{get: func(context.Context) (driver.Observation, error) { return read, nil }}
			assert.Equal(t, want, observe(t, lagging{s, event}, time.Second).Pulse)
		})
	}
}
