//go:build linux || darwin

package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMinuteOfChaos(t *testing.T) {
	// The opening takes a part of the minute, and the last round runs to its end.
	report, err := Run(t.Context(), Options{Seed: 1, Duration: time.Minute - roundLength, Faults: len(kinds), Progress: t.Output()})
	t.Log(report)
	if err == nil {
		err = report.Err()
	}
	if err != nil {
		dir, saveErr := report.Save()
		require.NoError(t, err, "histories and logs: %s (%v)", dir, saveErr)
	}
	for _, o := range report.elections {
		assert.GreaterOrEqual(t, len(o.spans), 2, "terms of %s", o.name)
		assert.Positive(t, o.end.Goroutines, "goroutines of the survivor of %s", o.name)
	}
}
