package explore

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

func run(t *testing.T, s *spec.Scenario) *judge.Report {
	report, err := engine.Run(t.Context(), s, engine.Options{})
	require.NoError(t, err)
	return report
}

// A checker that excuses every scenario would pass them all.
func TestDrawnScenariosReplayFromFilesAndAreJudgedInFull(t *testing.T) {
	t.Run("one leader", func(t *testing.T) { replayAndJudge(t, Draw) })
	t.Run("shards", func(t *testing.T) { replayAndJudge(t, DrawShards) })
}

func replayAndJudge(t *testing.T, draw func(uint64) *spec.Scenario) {
	const seeds = 300
	excused, unjudged := 0, 0
	for seed := range uint64(seeds) {
		drawn := draw(seed)
		saved, err := spec.Read("drawn", bytes.NewReader(drawn.YAML()))
		require.NoError(t, err, "%s", drawn.YAML())
		report := run(t, drawn)
		assert.Empty(t, report.Violations, "seed %d", seed)
		assert.Equal(t, report.Steps, run(t, saved).Steps, "seed %d", seed)

		for _, o := range report.Overlaps {
			assert.Equal(t, judge.Tampering, o.Cause, "seed %d", seed)
		}
		excused += min(len(report.Overlaps), 1)
		if report.Calm >= report.End-judge.RecoveryTime(drawn.Groups[0].Release.LeaseDuration) {
			unjudged++
		}
	}
	assert.Less(t, excused, seeds/20)
	assert.Less(t, unjudged, seeds/100)
}

// Whatever else client-go does, it must see each of leasehold's renewals as one.
func TestClientGoNeverCutsALeaseOfLeaseholdShort(t *testing.T) {
	mixed := 0
	for seed := uint64(0); mixed < 300; seed++ {
		s := Draw(seed)
		if len(s.Groups) < 2 || len(s.Locks()) > 1 || s.Locks()[0] != lease {
			continue
		}
		mixed++
		peers := &s.Groups[1]
		peers.Release.ClientGo, peers.RequestTimeout = spec.NewestClientGo, peers.Release.RenewDeadline
		for _, o := range run(t, s).Overlaps {
			if o.First.By.Native() {
				assert.NotEqual(t, judge.ShortWait, o.Cause, "%s", s.YAML())
			}
		}
	}
}
