package e2e_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/fleet"
	"github.com/leasehold/leasehold/internal/history"
	"github.com/leasehold/leasehold/internal/relay"
	"github.com/leasehold/leasehold/internal/testenv"
	"github.com/leasehold/leasehold/internal/worker"
)

var backends = []release{
	leasehold(worker.Lease), leasehold(worker.ConfigMap), leasehold(worker.ConfigMap, worker.Lease), leasehold(worker.Etcd),
}

// seconds turns a time at the default timings into one at this run's.
func seconds(n float64) time.Duration {
	if trials == 0 {
		n *= 0.4
	}
	return time.Duration(n * float64(time.Second))
}

var faults = []struct {
	name string
	// instant marks a takeover that must not wait for the lease.
	instant bool
	play    func(*duel)
}{
	{name: "clean shutdown", instant: true, play: func(d *duel) {
		d.begin()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
	}},
	{name: "shutdown with a 20s drain", play: func(d *duel) {
		d.first.config.Drain = seconds(20)
		d.begin()
		asked := history.Now()
		d.stop(d.first.Worker)
		d.takesOver(d.second.Worker)
		assert.GreaterOrEqual(d.t, d.History()[0].End, asked+seconds(20), "the term did not last through the drain")
	}},
	{name: "crash", play: func(d *duel) {
		d.begin()
		d.first.Crash()
		d.takesOver(d.second.Worker)
	}},
	{name: "crash, restarted on the same host", instant: true, play: func(d *duel) {
		d.launch(d.first)
		d.awaitWork(d.first.Worker)
		d.first.Kill()
		d.launch(d.first)
		d.takesOver(d.first.Worker)
	}},
	{name: "leader cut off", play: func(d *duel) {
		d.begin()
		d.first.wire.Cut()
		cut := history.Now()
		d.measure(d.awaitWork(d.second.Worker).Start - cut)
		d.first.wire.Heal()
		d.outlast(seconds(4))
	}},
	{name: "leader paused past its lease", play: func(d *duel) {
		d.begin()
		require.NoError(d.t, d.first.Pause())
		d.takesOver(d.second.Worker)
		require.NoError(d.t, d.first.Resume())
		d.awaitLog(d.first.Worker, d.second.Name)
	}},
	{name: "replies 9s late, then cut off", play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(0, seconds(9))
		time.Sleep(seconds(2.2))
		// The store hears nothing more, but the last reply still comes: the worst case for counting from it.
		d.first.wire.Delay(relay.Forever, seconds(9))
		d.awaitWork(d.second.Worker)
		d.outlast(seconds(4))
	}},
	{name: "connection goes silent", play: func(d *duel) {
		d.begin()
		d.first.wire.Silence()
		d.keepsItsTerm()
	}},
	{name: "cut off for 9s", play: func(d *duel) {
		outage := seconds(9)
		if trials == 0 {
			outage = seconds(6) // scaled down, 9s would leave a busy machine just 0.4s to renew in
		}
		d.begin()
		d.first.wire.Cut()
		time.Sleep(outage)
		d.first.wire.Heal()
		d.keepsItsTerm()
	}},
	{name: "every request takes 7s", play: func(d *duel) {
		d.begin()
		d.first.wire.Delay(seconds(3.5), seconds(3.5))
		d.second.wire.Delay(seconds(3.5), seconds(3.5))
		time.Sleep(seconds(15))
		d.keepsItsTerm()
	}},
	{name: "lock deleted", play: func(d *duel) {
		d.begin()
		deleted := history.Now()
		d.deleteLocks(d.release)
		_, span := d.await(func(span history.Span) bool { return span.Start > deleted })
		d.measure(span.Start - deleted)
		d.outlast(seconds(4))
	}},
	{name: "two processes, one identity", play: func(d *duel) {
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.keepsItsTerm()
		d.stop(d.first.Worker)
		d.awaitWork(d.second.Worker)
	}},
	{name: "store back after 25s of refusing", play: func(d *duel) { d.storeReturns((*relay.TCP).Refuse) }},
	{name: "store back after 25s of silence", play: func(d *duel) { d.storeReturns((*relay.TCP).Cut) }},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range faults {
		timings := worker.Timings{LeaseDuration: seconds(15), RenewDeadline: seconds(10), RetryPeriod: seconds(2)}
		if fault.instant && trials == 0 {
			timings = endless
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
		d := newDuel(newScene(t, brisk), clientGo, "")
		d.first.config.Identity, d.second.config.Identity = "twin", "twin"
		d.begin()
		d.awaitOverlap()
	})
	t.Run("tuned client-go draining", func(t *testing.T) {
		d := newDuel(newScene(t, brisk), clientGo, "")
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

// duel is an election between two candidates, each with a wire of its own to the store.
type duel struct {
	*scene
	release       release
	name          string
	first, second *contender
}

type contender struct {
	*fleet.Worker
	config worker.Config
	wire   *relay.TCP
}

func newDuel(s *scene, r release, name string) *duel {
	store := kube.Addr
	if r.kinds[0] == worker.Etcd {
		store = s.etcd.Members[0].Addr
	}
	newContender := func() *contender {
		wire, err := relay.NewTCP(store)
		require.NoError(s.t, err)
		s.t.Cleanup(wire.Close)
		config := s.config(r)
		config.Kubeconfig, config.Endpoints = s.kubeconfig(testenv.Via(s.user.Config(), wire.Addr())), []string{wire.Addr()}
		return &contender{config: config, wire: wire}
	}
	return &duel{scene: s, release: r, name: name, first: newContender(), second: newContender()}
}

func (d *duel) launch(c *contender) { c.Worker = d.startWith(d.release.program, c.config) }

// begin returns with the first candidate leading and the second standing by.
func (d *duel) begin() {
	d.t.Helper()
	d.launch(d.first)
	d.awaitWork(d.first.Worker)
	d.launch(d.second)
	if d.release.program == fleet.Leasehold {
		d.awaitLog(d.second.Worker, cmp.Or(d.first.config.Identity, d.first.Name))
	}
	time.Sleep(settling())
}

// takesOver waits for w to work, and measures the gap before it did.
func (d *duel) takesOver(w *fleet.Worker) {
	d.t.Helper()
	d.measure(d.awaitWork(w).Start - d.History()[0].End)
}

func (d *duel) measure(gap time.Duration) { figures.add(d.name, gap) }

// outlast gives a deposed leader time to do wrong, and then expects a leader.
func (d *duel) outlast(period time.Duration) {
	d.t.Helper()
	time.Sleep(period)
	d.leader()
}

// keepsItsTerm expects the very first term to last for another lease duration.
func (d *duel) keepsItsTerm() {
	d.t.Helper()
	d.outlast(d.timings.LeaseDuration)
	assert.Len(d.t, d.History(), 1, "the leader lost its term")
}

func (d *duel) storeReturns(fail func(*relay.TCP)) {
	d.t.Helper()
	d.begin()
	fail(d.first.wire)
	fail(d.second.wire)
	time.Sleep(seconds(25))
	back := history.Now()
	d.first.wire.Heal()
	d.second.wire.Heal()
	_, span := d.await(func(span history.Span) bool { return span.Start > back })
	d.measure(span.Start - back)
	assert.Less(d.t, d.History()[0].End, back, "the first term outlived the outage")
}
