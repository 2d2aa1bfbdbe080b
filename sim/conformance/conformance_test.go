package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

const scripts = 300

func init() { klog.SetLogger(logr.Discard()) }

// run is what an elector did under one script.
type run struct {
	Requests   []entry
	Led, Ended time.Duration
}

func runReal(t *testing.T, version int, kind string, seed uint64) (r run) {
	synctest.Test(t, func(t *testing.T) {
		api := newAPI(seed, kind)
		lock, err := realLock(version, kind, api)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), api.shutdown)
		defer cancel()
		electors[version](ctx, api.config, lock, func(context.Context) { r.Led = api.now() })
		synctest.Wait()
		r.Requests, r.Ended = api.log, api.now()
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
		r = run{h.log, h.led, h.now()}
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
func (h *host) Lead()                     { h.led = h.now() }
func (h *host) Sleep(until time.Duration) { sleep(h.ctx, until-h.now()) }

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
	}
	return []string{"leases"}
}

// The scripts must also tell each generation from the model of the one before,
// or agreeing on them would show little.
func TestModelsMatchTheRealElectors(t *testing.T) {
	versions := slices.Sorted(maps.Keys(electors))
	for i, version := range versions {
		t.Run(fmt.Sprint("v0.", version), func(t *testing.T) {
			led, toldApart := 0, i == 0
			for _, kind := range kindsOf(version) {
				for seed := range uint64(scripts) {
					real := runReal(t, version, kind, seed)
					require.Equal(t, real, runModel(t, version, kind, seed, real), "%s, script %d", kind, seed)
					if real.Led > 0 {
						led++
					}
					toldApart = toldApart || !assert.ObjectsAreEqual(real, runModel(t, version-1, kind, seed, real))
				}
			}
			assert.Greater(t, led, scripts/2, "scripts in which it led")
			assert.True(t, toldApart, "the model of v0.%d passes as well", version-1)
		})
	}
}
