package metrics_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
)

func campaign(t *testing.T, elector *election.Elector) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		_ = elector.Run(ctx, func(ctx context.Context, _ *election.Term) error {
			<-ctx.Done()
			return nil
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func TestCollectorFollowsTheElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, clock := memory.New("billing"), clockx.NewFakeOn(clockx.System())
		elector, err := election.New(lock, election.Config{Clock: clock, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		registry := prometheus.NewRegistry()
		registry.MustRegister(metrics.NewCollector(elector, ""), metrics.NewCollector(elector, "other"))
		expect := func(lines ...string) {
			t.Helper()
			page := httptest.NewRecorder()
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
			for _, line := range lines {
				require.Contains(t, page.Body.String(), "\n"+line+"\n")
			}
		}
		expect(`leader_election_master_status{name="billing"} 0`)

		defer campaign(t, elector)()
		time.Sleep(5 * time.Second)
		expect(`leader_election_master_status{name="billing"} 1`, `leader_election_master_status{name="other"} 1`,
			`leasehold_window_left_seconds{name="billing"} 11`, `leasehold_terms_total{name="billing"} 1`,
			`leasehold_requests_total{name="billing",op="renew",outcome="ok"} 2`,
			`leasehold_renewal_duration_seconds_bucket{name="billing",le="0.005"} 2`)

		lock.Hang()
		clock.Suspend(time.Hour)
		expect(`leader_election_master_status{name="billing"} 0`)
		synctest.Wait()
		expect(`leasehold_losses_total{name="billing",reason="lapsed"} 1`)

		problems, err := testutil.GatherAndLint(registry)
		require.NoError(t, err)
		require.Empty(t, problems)
	})
}
