package e2e_test

import (
	"cmp"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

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
	switch r.kinds[0] {
	case worker.Etcd:
		store = s.etcd.Members[0].Addr
	case worker.Postgres:
		store = database.Addr
	}
	newContender := func() *contender {
		wire, err := relay.NewTCP(store)
		require.NoError(s.t, err)
		s.t.Cleanup(wire.Close)
		config := s.config(r)
		config.Kube, config.Endpoints = fleet.Kube(testenv.Via(s.user.Config(), wire.Addr())), []string{wire.Addr()}
		config.Postgres = testenv.PostgresURL(wire.Addr(), testenv.PostgresAdmin)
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

// keepsItsTerm expects the very first term to last for another period.
func (d *duel) keepsItsTerm(period time.Duration) {
	d.t.Helper()
	d.outlast(period)
	assert.Len(d.t, d.History(), 1, "the leader lost its term")
}

func (d *duel) storeReturns(fail func(*relay.TCP)) {
	d.t.Helper()
	d.begin()
	fail(d.first.wire)
	fail(d.second.wire)
	time.Sleep(25 * time.Second)
	back := history.Now()
	d.first.wire.Heal()
	d.second.wire.Heal()
	_, span := d.await(func(span history.Span) bool { return span.Start > back })
	d.measure(span.Start - back)
	assert.Less(d.t, d.History()[0].End, back, "the first term outlived the outage")
}
