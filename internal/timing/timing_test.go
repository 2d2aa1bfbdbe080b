package timing_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/timing"
)

func TestUnsetTimingsFollowTheSetOnes(t *testing.T) {
	for given, want := range map[string]string{
		"":          "15s/10s/2s",
		"60s":       "1m0s/40s/2s",
		"3s":        "3s/2s/400ms",
		"/20s":      "30s/20s/2s",
		"//4s":      "30s/20s/4s",
		"//200ms":   "15s/10s/200ms",
		"6s///2m":   "6s/4s/800ms/2m0s",
		"30s//5s":   "30s/20s/5s",
		"137s/107s": "2m17s/1m47s/2s",
	} {
		got, err := timing.Parse(given)
		require.NoError(t, err, given)
		require.Equal(t, want, got.String())
	}
}

func TestImpossibleTimingsShowBothValuesAndTheWayOut(t *testing.T) {
	for given, want := range map[string]string{
		"15s/20s":        "RenewDeadline (20s) must be shorter than LeaseDuration (15s), so that a leader stops before a standby starts; lower it or raise LeaseDuration",
		"15s//9s":        "RenewDeadline (10s, derived from the others) must be longer than 1.2 times RetryPeriod (9s)",
		"900000h":        "LeaseDuration (900000h0m0s) must be between",
		"//500000h":      "must be at most",
		"3ns":            "as in 3*time.Second",
		"15us":           "as in 15000*time.Millisecond",
		"15s//2ns":       "RetryPeriod (2ns) must be at least 1ms",
		"5ms":            "derived from the others) must be at least 1ms",
		"15s/10":         `RenewDeadline: "10" has no unit`,
		"4s/3s/2s/9s/1s": "more than three",
		"///10s":         "MaxLeaseDuration (10s) must be at least LeaseDuration (15s, derived from the others)",
		"///25h":         "must be at most 24h",
	} {
		_, err := timing.Parse(given)
		require.ErrorContains(t, err, want)
	}
}

func TestWhateverClientGoAcceptsLeavesRoomToRenewAndToStop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() time.Duration { return time.Duration(1+random.IntN(200)) * 250 * time.Millisecond }
	for range 10_000 {
		given := timing.Timings{LeaseDuration: draw(), RenewDeadline: draw(), RetryPeriod: draw()}
		accepted := given.LeaseDuration > given.RenewDeadline && 10*given.RenewDeadline > 12*given.RetryPeriod
		got, err := given.Resolve()
		require.Equal(t, accepted, err == nil, "%s: %v", given, err)
		if accepted {
			require.Equal(t, given, got)
			require.GreaterOrEqual(t, got.Window(), min(got.RenewDeadline+1, got.LeaseDuration*9/10))
			require.Greater(t, got.Window(), got.RetryPeriod)
			require.GreaterOrEqual(t, got.StopMargin(), got.LeaseDuration/10)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "  ": 0, " 15s ": 15 * time.Second, "15 s": 15 * time.Second, "1m30s": 90 * time.Second, "1m 30s": 90 * time.Second, "1.5s\r": 1500 * time.Millisecond,
	} {
		got, err := timing.ParseDuration(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"15": `write "15s"`, "1.5": `write "1.5s"`, "-1s": "negative", "1 5s": "not a duration", "1,5s": "not a duration", "NaN": "not a duration",
	} {
		_, err := timing.ParseDuration(text)
		require.ErrorContains(t, err, want)
	}
}
