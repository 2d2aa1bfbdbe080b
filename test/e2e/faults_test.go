package e2e_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

var backends = []release{
	leasehold(worker.Lease), leasehold(worker.ConfigMap), leasehold(worker.ConfigMap, worker.Lease), leasehold(worker.Etcd),
}

var (
	// scaled keeps the defaults' proportions.
	scaled = worker.Timings{LeaseDuration: 6 * time.Second, RenewDeadline: 4 * time.Second, RetryPeriod: 800 * time.Millisecond}
	// unscaled leaves a busy machine seconds to spare where a term must be kept.
	unscaled = worker.DefaultTimings
)

var faults = []struct {
	name string
	// timings give way to the defaults when figures are taken.
	timings worker.Timings
	play    func(*duel)
}{
	{name: "clean shutdown", timings: endless, play: func(d *duel) {
		d.begin()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
	}},
	{name: "shutdown with a 20s drain", timings: scaled, play: func(d *duel) {
		d.first.config.Drain = d.seconds(20)
		d.begin()
		asked := history.Now()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
		assert.GreaterOrEqual(d.t, d.History()[0].End, asked+d.seconds(20), "the term did not last through the drain")
	}},
	{name: "crash", timings: scaled, play: func(d *duel) {
		d.begin()
		crashed := history.Now()
		d.first.Crash()
		d.measure(d.awaitWork(d.second.Worker).Start - crashed)
	}},
	{name: "crash, restarted on the same host", timings: endless, play: func(d *duel) {
		d.launch(d.first)
		d.awaitWork(d.first.Worker)
		killed := history.Now()
		d.first.Kill()
		d.launch(d.first)
		d.measure(d.awaitWork(d.first.Worker).Start - killed)
	}},
	{name: "leader cut off", timings: scaled, play: func(d *duel) {
		d.begin()
		d.first.wire.Cut()
		cut := history.Now()
		d.measure(d.awaitWork(d.second.Worker).Start - cut)
		d.first.wire.Heal()
		d.outlast(d.seconds(4))
	}},
	{name: "leader paused past its lease", timings: scaled, play: func(d *duel) {
		d.begin()
		paused := history.Now()
		require.NoError(d.t, d.first.Pause())
		d.measure(d.awaitWork(d.second.Worker).Start - paused)
		require.NoError(d.t, d.first.Resume())
		d.awaitLog(d.first.Worker, d.second.Name)
	}},
	{name: "replies 9s late, then cut off", timings: scaled, play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(0, d.seconds(9))
		time.Sleep(d.seconds(2.2))
		// The store hears nothing more, but the last reply still comes: the worst case for counting from it.
		d.first.wire.Delay(relay.Forever, d.seconds(9))
		d.awaitWork(d.second.Worker)
		d.outlast(d.seconds(4))
	}},
	{name: "connection goes silent", timings: unscaled, play: func(d *duel) {
		d.begin()
		d.first.wire.Silence()
		d.keepsItsTerm(d.seconds(16))
	}},
	{name: "cut off for 9s", timings: unscaled, play: func(d *duel) {
		outage := d.seconds(9)
		if trials == 0 {
			outage = d.seconds(7) // 9s can leave just one to renew in, which a busy machine may miss
		}
		d.begin()
		d.first.wire.Cut()
		time.Sleep(outage)
		d.first.wire.Heal()
		d.keepsItsTerm(d.seconds(6))
	}},
	{name: "every request takes 7s", timings: unscaled, play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(d.seconds(3.5), d.seconds(3.5))
		d.second.wire.Delay(d.seconds(3.5), d.seconds(3.5))
		d.keepsItsTerm(d.seconds(25))
	}},
	{name: "lock deleted", timings: scaled, play: func(d *duel) {
		d.begin()
		deleted := history.Now()
		d.deleteLocks(d.release)
		_, span := d.await(func(span history.Span) bool { return span.Start > deleted })
		d.measure(span.Start - deleted)
		d.outlast(d.seconds(4))
	}},
	{name: "two processes, one identity", timings: scaled, play: func(d *duel) {
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.keepsItsTerm(d.seconds(16))
		d.stop(d.first.Worker)
		d.awaitWork(d.second.Worker)
	}},
	{name: "store back after 25s of refusing", timings: scaled, play: func(d *duel) { d.storeReturns((*relay.TCP).Refuse) }},
	{name: "store back after 25s of silence", timings: scaled, play: func(d *duel) { d.storeReturns((*relay.TCP).Cut) }},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range faults {
		timings := fault.timings
		if trials > 0 {
			timings = worker.DefaultTimings
		}
		for _, backend := range slices.Repeat(backends, max(1, trials)) {
			name := fault.name + "/" + strings.Join(backend.kinds, "+")
			t.Run(name, func(t *testing.T) { fault.play(newDuel(newScene(t, timings), backend, name)) })
		}
	}
}

// The same faults must give two workers with the peers, or they would prove nothing.
func TestFaultsBreakThePeers(t *testing.T) {
	t.Parallel()
	clientGo, concurrency := release{fleet.ClientGo, []string{worker.Lease}}, release{fleet.Concurrency, []string{worker.Etcd}}
	t.Run("client-go with one identity", func(t *testing.T) {
		d := newDuel(newScene(t, unscaled), clientGo, "")
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.awaitOverlap()
	})
	t.Run("tuned client-go draining", func(t *testing.T) {
		d := newDuel(newScene(t, unscaled), clientGo, "")
		d.first.config.Tuned, d.first.config.Drain = true, patience
		d.begin()
		require.NoError(t, d.first.Terminate())
		d.awaitOverlap()
	})
	t.Run("concurrency with its lock deleted", func(t *testing.T) {
		d := newDuel(newScene(t, worker.DefaultTimings), concurrency, "")
		d.launch(d.first)
		d.awaitWork(d.first.Worker)
		d.deleteLocks(concurrency)
		d.launch(d.second)
		d.awaitOverlap()
	})
}
