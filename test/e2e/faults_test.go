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
	leasehold(worker.Postgres), leasehold(worker.File),
}

var faults = []struct {
	name string
	// timings are the defaults if unset, and when figures are taken.
	timings worker.Timings
	// network is set for what can't happen to a file.
	network bool
	play    func(*duel)
}{
	{name: "clean shutdown", timings: endless, play: func(d *duel) {
		d.begin()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
	}},
	{name: "shutdown with a 20s drain", play: func(d *duel) {
		d.first.config.Drain = 20 * time.Second
		d.begin()
		asked := history.Now()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
		assert.GreaterOrEqual(d.t, d.History()[0].End, asked+20*time.Second, "the term did not last through the drain")
	}},
	{name: "crash", play: func(d *duel) {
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
	{name: "leader cut off", network: true, play: func(d *duel) {
		d.begin()
		d.first.wire.Cut()
		cut := history.Now()
		d.measure(d.awaitWork(d.second.Worker).Start - cut)
		d.first.wire.Heal()
		d.outlast(4 * time.Second)
	}},
	{name: "leader paused past its lease", play: func(d *duel) {
		d.begin()
		paused := history.Now()
		require.NoError(d.t, d.first.Pause())
		d.measure(d.awaitWork(d.second.Worker).Start - paused)
		require.NoError(d.t, d.first.Resume())
		d.awaitLog(d.first.Worker, d.second.Name)
	}},
	{name: "replies 9s late, then cut off", network: true, play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(0, 9*time.Second)
		time.Sleep(2200 * time.Millisecond)
		// The store hears nothing more, but the last reply still comes: the worst case for counting from it.
		d.first.wire.Delay(relay.Forever, 9*time.Second)
		d.awaitWork(d.second.Worker)
		d.outlast(4 * time.Second)
	}},
	{name: "connection goes silent", network: true, play: func(d *duel) {
		d.begin()
		d.first.wire.Silence()
		d.keepsItsTerm(16 * time.Second)
	}},
	{name: "cut off for 9s", network: true, play: func(d *duel) {
		d.begin()
		d.first.wire.Cut()
		time.Sleep(9 * time.Second)
		d.first.wire.Heal()
		d.keepsItsTerm(6 * time.Second)
	}},
	{name: "every request takes 7s", network: true, play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(3500*time.Millisecond, 3500*time.Millisecond)
		d.second.wire.Delay(3500*time.Millisecond, 3500*time.Millisecond)
		d.keepsItsTerm(25 * time.Second)
	}},
	{name: "lock deleted", play: func(d *duel) {
		d.begin()
		deleted := history.Now()
		d.deleteLocks(d.release)
		_, span := d.await(func(span history.Span) bool { return span.Start > deleted })
		d.measure(span.Start - deleted)
		d.outlast(4 * time.Second)
	}},
	{name: "two processes, one identity", play: func(d *duel) {
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.keepsItsTerm(16 * time.Second)
		d.stop(d.first.Worker)
		d.awaitWork(d.second.Worker)
	}},
	{name: "store back after 25s of refusing", network: true, play: func(d *duel) { d.storeReturns((*relay.TCP).Refuse) }},
	{name: "store back after 25s of silence", network: true, play: func(d *duel) { d.storeReturns((*relay.TCP).Cut) }},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range faults {
		timings := fault.timings
		if trials > 0 || timings == (worker.Timings{}) {
			timings = worker.DefaultTimings
		}
		for _, backend := range slices.Repeat(backends, max(1, trials)) {
			if fault.network && backend.kinds[0] == worker.File {
				continue
			}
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
		d := newDuel(newScene(t, worker.DefaultTimings), clientGo, "")
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.awaitOverlap()
	})
	t.Run("tuned client-go draining", func(t *testing.T) {
		d := newDuel(newScene(t, worker.DefaultTimings), clientGo, "")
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
