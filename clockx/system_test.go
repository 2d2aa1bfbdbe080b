package clockx

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSystemCountsSleepButNotStepsOfTheTimeOfDay(t *testing.T) {
	asleep, asked := 5*time.Hour, 0
	s := newSystem(func() time.Duration {
		asked++
		return asleep
	})
	require.Equal(t, time.Second, s.elapsed(time.Second, time.Second))
	require.Equal(t, 1, asked, "no system call while the clocks agree")

	require.Equal(t, 2*time.Second, s.elapsed(2*time.Second, -time.Minute), "the time of day was set back")

	asleep += time.Hour
	require.Equal(t, time.Hour+3*time.Second, s.elapsed(3*time.Second, time.Hour-time.Minute))
}

func TestTimeAsleepIsSteadyWhileAwake(t *testing.T) {
	require.InDelta(t, timeAsleep(), timeAsleep(), float64(noise))
}

func TestSystemFollowsSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := System()
		time.Sleep(time.Hour)
		require.Equal(t, time.Hour, clock.Elapsed())
	})
}
