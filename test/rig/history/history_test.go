package history_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/test/rig/history"
)

func TestCheck(t *testing.T) {
	span := func(token uint64, start, end time.Duration) history.Span {
		return history.Span{Token: token, Start: start, End: end}
	}
	for name, c := range map[string]struct {
		history         history.History
		overlap, tokens bool
	}{
		"in turn, reported out of order":   {history: history.History{span(2, 3, 4), span(1, 1, 2)}},
		"a peer without a token between":   {history: history.History{span(1, 1, 2), span(0, 3, 4), span(2, 5, 6)}},
		"the successor starts early":       {history: history.History{span(1, 1, 3), span(2, 2, 4)}, overlap: true},
		"one step during another's term":   {history: history.History{span(1, 1, 9), span(2, 5, 5)}, overlap: true},
		"a token is used again":            {history: history.History{span(1, 1, 2), span(1, 3, 4)}, tokens: true},
		"a token falls across a peer term": {history: history.History{span(5, 1, 2), span(0, 3, 4), span(4, 5, 6)}, tokens: true},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.history.Check()
			assert.Equal(t, c.overlap, errors.Is(err, history.ErrOverlap))
			assert.Equal(t, c.tokens, errors.Is(err, history.ErrTokenOrder))
		})
	}
}
