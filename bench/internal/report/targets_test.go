package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/test/rig/fleet"
)

var (
	ours  = measure.Contender{Library: fleet.Leasehold, Backend: measure.Lease}
	basic = measure.Contender{Library: fleet.Leasehold, Backend: measure.Lease, Basic: true}
	plain = measure.Contender{Library: fleet.ClientGo, Backend: measure.Lease}
	tuned = measure.Contender{Library: fleet.ClientGo, Backend: measure.Lease, Tuned: true}
)

func aDay(c measure.Contender, losses int, unled, shared time.Duration) *measure.Stability {
	return &measure.Stability{
		Contender: c, Profile: profile.Profile{Name: "slow"}, StandsFor: 24 * time.Hour, InForce: 24 * time.Hour,
		Losses: losses, Unled: unled, Shared: shared,
	}
}

func TestLossesAreJudgedAgainstTheBestPeer(t *testing.T) {
	for name, c := range map[string]struct {
		ours *measure.Stability
		met  bool
	}{
		"a tenth":       {aDay(ours, 5, time.Minute, 0), true},
		"over a tenth":  {aDay(ours, 6, time.Minute, 0), false},
		"less time led": {aDay(ours, 0, 2*time.Hour, 0), false},
		"two workers":   {aDay(ours, 0, 0, time.Millisecond), false},
	} {
		// The plain peer loses less only because it hardly leads.
		cells := []*measure.Stability{c.ours, aDay(plain, 10, 23*time.Hour, 0), aDay(tuned, 50, time.Hour, 0)}
		targets := (&Results{Latency: &Section[[]*measure.Stability]{Figures: cells}}).targets()
		require.Len(t, targets, 1, name)
		assert.Equal(t, c.met, targets[0].met, name)
		assert.Contains(t, targets[0].other, "client-go-tuned: 50,", name)
	}
}

func TestEveryMissIsShown(t *testing.T) {
	handover := func(c measure.Contender, median float64) *measure.Gaps {
		return &measure.Gaps{Contender: c, After: map[measure.Event]measure.Quantiles{measure.Handover: {N: 1, P50: median}}}
	}
	gaps := []*measure.Gaps{handover(ours, 0.01), handover(basic, 1), handover(plain, 17), handover(tuned, 2)}
	page := (&Results{Events: &Section[[]*measure.Gaps]{Figures: gaps}}).Markdown()
	assert.Contains(t, page, "| clean handover | lease/leasehold | 10 ms | client-go-tuned: 2 s | a fiftieth | met |")
	assert.Contains(t, page, "| clean handover | lease/leasehold-basic | 1 s | client-go-tuned: 2 s | a fiftieth | **missed** |")
}
