package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// gatedDuels plays on every backend that has a server.
func gatedDuels(t *testing.T, timings worker.Timings, play func(*duel)) {
	t.Parallel()
	for _, backend := range backends {
		// A file has no network to slow down or cut.
		if backend.kinds[0] == worker.File {
			continue
		}
		t.Run(strings.Join(backend.kinds, "+"), func(t *testing.T) { play(newGatedDuel(newScene(t, timings), backend)) })
	}
}

func newGatedDuel(s *scene, r release) *duel {
	d := newDuel(s, r, "")
	d.first.config.Gated, d.second.config.Gated = true, true
	return d
}

// neverRestarted expects the first candidate's work to have run on since it began.
func (d *duel) neverRestarted() {
	d.t.Helper()
	_, first := d.await(func(s history.Span) bool { return s.Worker == d.first.Name })
	began := first.Start
	assert.Empty(d.t, d.Events(worker.Restarted), "the work was restarted")
	assert.False(d.t, slices.ContainsFunc(d.History(), func(s history.Span) bool { return s.Worker != d.first.Name && s.Start > began }), "another process worked")
}

// awaitSteadyWork waits for a term that goes on for a period from now or later, and returns it.
func (s *scene) awaitSteadyWork(period time.Duration) history.Span {
	s.t.Helper()
	now := history.Now()
	_, span := s.await(func(span history.Span) bool { return span.End > max(span.Start, now)+period })
	return span
}

func TestGatedWorkOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*relay.TCP){"refusing": (*relay.TCP).Refuse, "silent": (*relay.TCP).Cut} {
		t.Run(name, func(t *testing.T) {
			gatedDuels(t, worker.ShortTimings, func(d *duel) {
				d.begin()
				fail(d.first.wire)
				fail(d.second.wire)
				time.Sleep(3 * d.timings.LeaseDuration)
				// The standby gets there first, and has to let the holder be heard.
				d.second.wire.Heal()
				time.Sleep(d.timings.RetryPeriod / 2)
				d.first.wire.Heal()
				d.awaitSteadyWork(d.timings.LeaseDuration)
				d.neverRestarted()
			})
		})
	}
}

func TestNoStepPassesTheGateAfterAPause(t *testing.T) {
	gatedDuels(t, brisk, func(d *duel) {
		d.begin()
		require.NoError(d.t, d.first.Pause())
		d.awaitWork(d.second.Worker)
		// A step that passed now would overlap the successor's, which the scene judges.
		require.NoError(d.t, d.first.Resume())
		d.eventually(func() bool { return len(d.Events(worker.Restarted)) > 0 }, "the displaced work was not stopped")
	})
}

// The same pause must get a step through client-go's gate, or it would prove nothing.
func TestAStepPassesClientGosGateAfterAPause(t *testing.T) {
	d := newDuel(newScene(t, brisk), release{fleet.ClientGoGated, []string{worker.Lease}}, "")
	d.begin()
	require.NoError(t, d.first.Pause())
	d.awaitWork(d.second.Worker)
	d.first.wire.Delay(0, time.Second)
	require.NoError(t, d.first.Resume())
	d.awaitOverlap()
}

// outlastLatency makes a round trip longer than the whole window of the short lease.
func (d *duel) outlastLatency() {
	const latency = 4500 * time.Millisecond
	d.begin()
	d.first.wire.Delay(latency/2, latency/2)
	d.second.wire.Delay(latency/2, latency/2)
	d.awaitSteadyWork(3 * latency)
	d.neverRestarted()
	assert.NotEmpty(d.t, d.Events(worker.Stretched))
}

func TestAMaximumOutlastsAStepInLatency(t *testing.T) {
	gatedDuels(t, worker.ShortTimings, (*duel).outlastLatency)
}

func TestAMaximumOutlastsAStepInLatencyWithThreeVerbs(t *testing.T) {
	s := newScene(t, worker.ShortTimings)
	// Without watch, a lock that is missing would first be waited out for the maximum.
	founder := s.start(leasehold(worker.Lease))
	s.awaitWork(founder)
	s.stop(founder)
	var err error
	s.user, err = kube.User(s.namespace, testenv.Rules{"leases": testenv.MinimalVerbs}, lockName)
	require.NoError(t, err)
	newGatedDuel(s, leasehold(worker.Lease)).outlastLatency()
}

// For figures the webhook is slower, and is watched for five minutes.
func TestAMaximumOutlastsASlowWebhook(t *testing.T) {
	t.Parallel()
	delays := []time.Duration{3 * time.Second}
	onKubernetes := []release{leasehold(worker.Lease)}
	if trials > 0 {
		delays = []time.Duration{6 * time.Second, 10 * time.Second}
		onKubernetes = append(onKubernetes, leasehold(worker.ConfigMap), leasehold(worker.ConfigMap, worker.Lease))
	}
	for _, delay := range delays {
		for _, backend := range onKubernetes {
			t.Run(fmt.Sprint(delay, "/", backend), func(t *testing.T) {
				newGatedDuel(newScene(t, worker.ShortTimings), backend).outlastWebhook(delay)
			})
		}
	}
}

func (d *duel) outlastWebhook(delay time.Duration) {
	var slow atomic.Bool
	kube.Webhook(d.t, d.namespace, func(ctx context.Context) (int, string) {
		if slow.Load() {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
		return 0, ""
	})
	d.begin()
	d.startWith(fleet.Leasehold, d.second.config)
	from := history.Now()
	slow.Store(true)
	if trials > 0 {
		const watched = 5 * time.Minute
		time.Sleep(watched + time.Second)
		led := func(skip time.Duration) float64 {
			return 100 - 100*d.History().Tally(from+skip, from+watched).Unled.Seconds()/(watched-skip).Seconds()
		}
		fmt.Printf("webhook of %s, %s: led %.1f%%, and %.1f%% after the first minute\n", delay, d.release, led(0), led(time.Minute))
	}
	d.awaitSteadyWork(4 * delay)
	d.neverRestarted()
}
