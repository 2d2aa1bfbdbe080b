package clockx_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/clockx"
)

func TestFakeTimersSleepThroughASuspend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, fake := range []*clockx.Fake{clockx.NewFakeOn(clockx.System()), clockx.NewFake()} {
			began, fired := fake.Now(), make(chan struct{}, 1)
			fake.AfterFunc(time.Second, func() { fired <- struct{}{} })
			fake.Suspend(time.Hour)
			fake.Step(-time.Minute)
			synctest.Wait()
			require.Empty(t, fired)

			fake.Add(time.Second)
			<-fired
			require.Equal(t, time.Hour+time.Second, fake.Elapsed())
			require.Equal(t, 59*time.Minute+time.Second, fake.Now().Sub(began))
		}
	})
}

func TestSkewedRunsAtItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, fast, fired := time.Now(), clockx.Skewed(clock.New(), time.Hour, 2), make(chan struct{})
		fast.AfterFunc(10*time.Second, func() { close(fired) })
		<-fired
		require.Equal(t, 5*time.Second, time.Since(began))
		require.Equal(t, 10*time.Second, fast.Elapsed())
		require.Equal(t, time.Hour+10*time.Second, fast.Now().Sub(began))
	})
	require.Panics(t, func() { clockx.Skewed(clock.New(), 0, 0) })
}
