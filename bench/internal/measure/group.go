package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// group is the replicas of one group of shards. After an error its steps do nothing.
type group struct {
	rig    *Rig
	fleet  fleet.Fleet
	config worker.Config
	// live is in the order in which they are lost.
	live []*fleet.Worker
	// killed says when, for those that couldn't report the end of their work.
	killed map[string]time.Duration
	err    error
}

// histories are by shard.
func (g *group) histories() []history.History {
	all := make([]history.History, g.config.Shards)
	for shard := range all {
		all[shard] = g.fleet.HistoryOf(shard)
		for i, span := range all[shard] {
			if at, killed := g.killed[span.Worker]; killed {
				all[shard][i].End = min(span.End, at)
			}
		}
	}
	return all
}

// owned counts the shards of each live replica.
func (g *group) owned() map[string]int {
	owned := map[string]int{}
	for _, w := range g.live {
		owned[w.Name] = 0
	}
	for _, spans := range g.histories() {
		if len(spans) == 0 {
			continue
		}
		last := spans[len(spans)-1]
		if _, live := owned[last.Worker]; live && last.End == history.Ongoing {
			owned[last.Worker]++
		}
	}
	return owned
}

func (g *group) balanced() bool {
	counts, total := slices.Sorted(maps.Values(g.owned())), 0
	for _, n := range counts {
		total += n
	}
	return total == g.config.Shards && counts[len(counts)-1]-counts[0] <= 1
}

// awaitBalance returns once the spread has been even at both ends of a pause, so that late moves count.
func (g *group) awaitBalance(ctx context.Context) {
	limit := 8*g.rig.Timings.LeaseDuration + time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	for was := false; g.err == nil; {
		is := g.balanced()
		if was && is {
			return
		}
		was = is
		if !proc.Sleep(ctx, g.rig.Timings.RetryPeriod*3/4) {
			g.err = fmt.Errorf("the shards are spread as %v: %w", g.owned(), context.Cause(ctx))
		}
	}
}

func (g *group) start() { g.startWith(g.config) }

func (g *group) startWith(config worker.Config) {
	if g.err != nil {
		return
	}
	var w *fleet.Worker
	w, g.err = g.fleet.Start(fleet.Leasehold, config)
	g.live = append(g.live, w)
}

func (g *group) join(ctx context.Context, into *Change) {
	at := history.Now()
	g.start()
	if g.awaitBalance(ctx); g.err == nil {
		g.note(into, at, g.owned()[g.live[len(g.live)-1].Name])
	}
}

func (g *group) leave(ctx context.Context, into *Change) {
	g.lose(ctx, into, func(w *fleet.Worker) { g.err = w.Terminate() })
}

func (g *group) kill(ctx context.Context, into *Change, how func(*fleet.Process)) {
	g.lose(ctx, into, func(w *fleet.Worker) {
		g.killed[w.Name] = history.Now()
		how(w.Process)
	})
}

// admit starts a replica that differs from the others, and makes it the next to be lost.
func (g *group) admit(ctx context.Context, config worker.Config) {
	g.startWith(config)
	if g.awaitBalance(ctx); g.err == nil {
		last := len(g.live) - 1
		g.live[0], g.live[last] = g.live[last], g.live[0]
	}
}

// partition cuts a replica off from the store. It lives on, so there is no proof of death.
func (g *group) partition(ctx context.Context, c Contender, into *Change) {
	wire, err := relay.NewTCP(g.rig.address(c))
	if err != nil {
		g.err = err
		return
	}
	defer wire.Close()
	config, route := g.config, g.rig.via(c, wire.Addr())
	config.Kube, config.Endpoints = route.Kube, route.Endpoints
	g.admit(ctx, config)
	victim := g.live[0]
	if g.lose(ctx, into, func(*fleet.Worker) { wire.Cut() }); g.err == nil {
		victim.Kill()
	}
}

// leaveSlowly shuts down a replica with one shard that is slow to drain. Its Balanced is that of the other shards.
func (g *group) leaveSlowly(ctx context.Context, into *Change) {
	config := g.config
	config.Drain, config.DrainsOne = g.rig.SlowDrain(), true
	g.admit(ctx, config)
	into.slow = 1
	at := history.Now()
	if g.leave(ctx, into); g.err == nil && !slices.ContainsFunc(g.histories(), func(spans history.History) bool {
		return spans[len(spans)-1].Start >= at+config.Drain
	}) {
		g.err = errors.New("no shard was slow to drain")
	}
}

// lose strikes the first replica.
func (g *group) lose(ctx context.Context, into *Change, strike func(*fleet.Worker)) {
	if g.err != nil {
		return
	}
	pauseUpTo(ctx, g.rig.Timings.RetryPeriod)
	w := g.live[0]
	had, at := g.owned()[w.Name], history.Now()
	g.live = g.live[1:]
	strike(w)
	g.awaitBalance(ctx)
	g.note(into, at, had)
}

// note adds the terms that began after an event, which made it necessary for so many shards to move.
func (g *group) note(into *Change, at time.Duration, needed int) {
	var starts []time.Duration
	for _, spans := range g.histories() {
		for i := 1; i < len(spans); i++ {
			if start := spans[i].Start; start > at {
				starts, into.gaps = append(starts, start), append(into.gaps, start-spans[i-1].End)
			}
		}
	}
	slices.Sort(starts)
	last := at
	if prompt := len(starts) - into.slow; prompt > 0 {
		last = starts[prompt-1]
	}
	into.balanced, into.Needed = append(into.balanced, last-at), into.Needed+needed
	into.Balanced, into.Gap = quantilesOf(into.balanced), quantilesOf(into.gaps)
}

// check fails if a shard had two workers, or a token that didn't rise.
func (g *group) check() error {
	for shard, spans := range g.histories() {
		if err := spans.Check(); err != nil {
			return fmt.Errorf("shard %d: %w", shard, err)
		}
	}
	return nil
}
