package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rl "k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/test/rig/clientgo38"
)

const scripts = 300

func init() { klog.SetLogger(logr.Discard()) }

// run is what an elector did under one script.
type run struct {
	Requests   []entry
	Led, Ended time.Duration
	Gate       []time.Duration
}

// runGated is v0.38 with Recovery. Like electors[38], it is there only under the
// build tag clientgo38.
var runGated func(context.Context, *api, rl.Interface, func(context.Context))

// gated stands for a Lease with Recovery, among the kinds of lock.
const gated = "leases, gated"

func runReal(t *testing.T, version int, kind string, seed uint64) (r run) {
	synctest.Test(t, func(t *testing.T) {
		api := newAPI(seed, kind)
		lock, err := realLock(version, strings.TrimSuffix(kind, ", gated"), api)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), api.shutdown)
		defer cancel()
		if work := func(context.Context) { r.Led = api.now() }; api.config.Recovery {
			runGated(ctx, api, lock, work)
		} else {
			electors[version](ctx, api.config, lock, work)
		}
		synctest.Wait()
		r.Requests, r.Ended, r.Gate = api.log, api.now(), api.gate
	})
	return r
}

// runModel borrows from the real run only its random pauses.
func runModel(t *testing.T, version int, kind string, seed uint64, real run) (r run) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{api: newAPI(seed, kind), real: real.Requests}
		ctx, cancel := context.WithTimeout(t.Context(), h.shutdown)
		defer cancel()
		h.ctx, h.config.Version = ctx, version
		clientgo.Run(h.config, h)
		r = run{h.log, h.led, h.now(), h.gate}
	})
	return r
}

type host struct {
	*api
	ctx  context.Context
	real []entry
	led  time.Duration
}

func (h *host) Now() time.Duration        { return h.now() }
func (h *host) Wall() time.Time           { return time.Now() }
func (h *host) ShuttingDown() bool        { return h.ctx.Err() != nil }
func (h *host) Sleep(until time.Duration) { sleep(h.ctx, until-h.now()) }

func (h *host) Lead() {
	h.led = h.now()
	h.SetGate(h.config.Recovery)
}

// Jitter keeps to the range that the model states, so a real pause outside it shows.
func (h *host) Jitter(least, most time.Duration) time.Duration {
	if len(h.log) >= len(h.real) {
		return most
	}
	return min(max(h.real[len(h.log)].At-h.now(), least), most)
}

func (h *host) Call(request clientgo.Request, limit clientgo.Limit) (clientgo.Object, error) {
	ctx := context.Background()
	if limit.Shutdown {
		ctx = h.ctx
	}
	if limit.Deadline != clientgo.Never {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit.Deadline-h.now())
		defer cancel()
	}
	return h.call(ctx, request)
}

func kindsOf(version int) []string {
	switch {
	case version <= 23:
		return []string{"leases", "configmapsleases", "configmaps"}
	case version <= 27:
		return []string{"leases", "configmapsleases"}
	case version >= 38:
		return []string{"leases", gated}
	}
	return []string{"leases"}
}

// The scripts must also tell each generation from the model of the one before,
// or agreeing on them would show little.
func TestModelsMatchTheRealElectors(t *testing.T) {
	versions := slices.Sorted(maps.Keys(electors))
	for i, version := range versions {
		t.Run(fmt.Sprint("v0.", version), func(t *testing.T) {
			led, recovered, toldApart := 0, 0, i == 0
			for _, kind := range kindsOf(version) {
				for seed := range uint64(scripts) {
					real := runReal(t, version, kind, seed)
					require.Equal(t, real, runModel(t, version, kind, seed, real), "%s, script %d", kind, seed)
					if real.Led > 0 {
						led++
					}
					if len(real.Gate) > 2 {
						recovered++
					}
					toldApart = toldApart || !assert.ObjectsAreEqual(real, runModel(t, version-1, kind, seed, real))
				}
			}
			assert.Greater(t, led, scripts/2, "scripts in which it led")
			if version >= 38 {
				assert.Greater(t, recovered, scripts/20, "scripts in which the gate opened again")
			}
			assert.True(t, toldApart, "the model of v0.%d passes as well", version-1)
		})
	}
}

// No go.mod can require v0.38, so the test above is built once more, with it.
func TestTheModelOfTheNewestMatchesToo(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the tests again")
	}
	out, err := clientgo38.Go(t.Context(), ".", "test", "-vet=off", "-v", "-run", "TestModelsMatchTheRealElectors/v0.38")
	require.NoError(t, err)
	assert.Contains(t, out, "--- PASS: TestModelsMatchTheRealElectors/v0.38")
}
