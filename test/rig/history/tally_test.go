package history_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/test/rig/history"
)

func TestTally(t *testing.T) {
	const from, to = 100, 200
	for name, c := range map[string]struct {
		spans [][2]time.Duration
		want  history.Tally
	}{
		"nobody leads":         {nil, history.Tally{Unled: 100}},
		"one long term":        {[][2]time.Duration{{50, history.Ongoing}}, history.Tally{}},
		"a gap":                {[][2]time.Duration{{50, 120}, {150, history.Ongoing}}, history.Tally{Ended: 1, Unled: 30}},
		"two workers":          {[][2]time.Duration{{150, history.Ongoing}, {50, 160}}, history.Tally{Ended: 1, Shared: 10}},
		"three count once":     {[][2]time.Duration{{50, history.Ongoing}, {110, 140}, {120, 150}}, history.Tally{Ended: 2, Shared: 40}},
		"outside the interval": {[][2]time.Duration{{10, 60}, {20, 70}, {210, 220}}, history.Tally{Unled: 100}},
	} {
		var spans history.History
		for _, span := range c.spans {
			spans = append(spans, history.Span{Start: span[0], End: span[1]})
		}
		assert.Equal(t, c.want, spans.Tally(from, to), name)
	}
}
