package profile

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Profile{
		" hang-5% ": {Name: "hang-5%", Hang: 0.05},
		"p50=3s":    {Name: "p50=3s", P50: 3 * time.Second, P99: 3 * time.Second},
		"P50 = 1 s, p99=6s, side=replies, fail=5 %, for=30s, every=10m,": {
			Name: "p50=1s,p99=6s,side=replies,fail=5%,for=30s,every=10m",
			P50:  time.Second, P99: 6 * time.Second, Side: Replies, Fail: 0.05, For: 30 * time.Second, Every: 10 * time.Minute,
		},
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"slow":            "name one of healthy",
		"p50=2":           `write "2s"`,
		"p50=48h":         "over the limit",
		"p50=1s,p50=2s":   "set twice",
		"p90=1s":          "no such setting",
		"p50=2s,p99=1s":   "p99 (1s) is below p50 (2s)",
		"p99=1s":          "needs a p50",
		"hang=5":          `write "5%"`,
		"fail=101%":       "between 0% and 100%",
		"side=left":       "not a side",
		"fail=5%,for=9s":  "both its length and its period",
		"for=9s,every=5s": "must be shorter",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

// The tolerances are over eight standard errors.
func TestDrawsHaveTheStatedShape(t *testing.T) {
	const draws = 200_000
	p := Profile{P50: 500 * time.Millisecond, P99: 8 * time.Second, Hang: 0.05}
	latencies, hung := make([]time.Duration, draws), 0
	for i := range latencies {
		fate := p.Draw()
		latencies[i] = fate.Delay + fate.ReplyDelay
		if fate.Hang {
			hung++
		}
	}
	slices.Sort(latencies)
	assert.InEpsilon(t, p.P50.Seconds(), latencies[draws/2].Seconds(), 0.05)
	assert.InEpsilon(t, p.P99.Seconds(), latencies[draws*99/100].Seconds(), 0.1)
	assert.InEpsilon(t, draws*p.Hang, hung, 0.1)
}

func TestOneSideIsSlow(t *testing.T) {
	requests, replies := Constant(time.Second, Requests), Constant(time.Second, Replies)
	assert.Equal(t, Fate{Delay: time.Second}, requests.Draw())
	assert.Equal(t, Fate{ReplyDelay: time.Second}, replies.Draw())
}
