//go:build linux || darwin

package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func TestAMinuteOfChaos(t *testing.T) {
	if testing.Short() {
		t.Skip("needs servers")
	}
	options := Options{Seed: uint64(rand.Uint32()), Duration: time.Minute, Faults: 24, Progress: t.Output()}
	t.Logf("seed %d; replay: %s", options.Seed, options.Replay())
	report, err := Run(t.Context(), options)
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
		assert.Equal(t, o.gated, o.leaseChanges > 0, "whether the lease of %s stretched", o.name)
		assert.Positive(t, o.end.Goroutines, "goroutines of the survivor of %s", o.name)
	}
}

func TestAProcessThatEndsUnaskedIsAViolation(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a worker")
	}
	unserved, err := testenv.ReservePort()
	require.NoError(t, err)
	defer unserved.Release()
	c := contest{program: fleet.Leasehold}
	defer c.close()
	for i := range c.seats {
		c.seats[i].config = worker.Config{Locks: []worker.Lock{{Kind: worker.Etcd, Name: "x"}}, Endpoints: []string{unserved.Addr()}, Timings: timings}
		require.NoError(t, c.fill(&c.seats[i]))
	}

	require.NoError(t, c.suffer(t.Context(), fault{kindOfFault: kindOfFault{kind: shutdown, layer: processLayer}, target: 1}))
	c.seats[2].worker.Kill()
	require.NoError(t, c.replaceExited(t.Context()))

	_, violations := c.judge(nil)
	require.Len(t, violations, 1)
	assert.ErrorIs(t, violations[0], errExit)
	assert.False(t, c.seats[2].worker.Exited())
}
