package election_test

import (
	"flag"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

func TestLeaseStretchesUnderLatencyAndShrinksWithoutFlapping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("x")
		w := newWire(lock)
		a := startWith(t, w, short, (*election.Elector).Run, untilCancelled)
		pass(time.Minute)
		b := startWith(t, lock, election.Config{LeaseDuration: time.Second}, (*election.Elector).Run, untilCancelled)
		require.Equal(t, []time.Duration{5 * time.Second, 5 * time.Second}, []time.Duration{a.Status().LeaseDuration, b.Status().LeaseDuration})

		for _, latency := range []time.Duration{time.Second, 3 * time.Second, 9 * time.Second, 27 * time.Second} {
			w.set(func(op string, _ int) trouble {
				if op == "watch" {
					return trouble{}
				}
				return trouble{before: latency / 2, after: latency / 2}
			})
			pass(10 * time.Minute)
			require.Greater(t, a.Status().LeaseDuration, 4*latency)
			require.LessOrEqual(t, a.Status().LeaseDuration, 24*latency)
		}
		term, _ := a.term(t)
		stretches := a.log.count("stretched the lease")
		w.set(nil)
		for range 600 {
			left := term.Left()
			pass(time.Second)
			require.GreaterOrEqual(t, term.Left(), left-time.Second, "a deadline was taken back")
		}
		require.Equal(t, 5*time.Second, a.Status().LeaseDuration)
		require.Equal(t, []int{stretches, 1, 0}, []int{a.log.count("stretched the lease"), a.termCount(), b.termCount()}, a.log.String())
		require.Equal(t, 1, a.log.count(`msg="shortened the lease" lock=memory/x lease_duration=5s`), a.log.String())
	})
}

func TestMaximumHasAFlagAndMustReachTheLease(t *testing.T) {
	t.Setenv("LEADER_ELECTION_MAX_LEASE_DURATION", "10s")
	var cfg election.Config
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	cfg.BindFlags(flags)
	_, err := cfg.Resolve()
	require.ErrorContains(t, err, "MaxLeaseDuration (10s) must be at least LeaseDuration (15s")
	require.ErrorContains(t, err, "from LEADER_ELECTION_MAX_LEASE_DURATION")
	require.NoError(t, flags.Parse([]string{"--leader-election-max-lease-duration=2m"}))
	require.Equal(t, 2*time.Minute, cfg.MaxLeaseDuration)
}
