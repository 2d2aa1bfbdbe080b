package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// group is the replicas of one group of shards. After an error its steps do nothing.
type group struct {
	rig    *Rig
	fleet  fleet.Fleet
	config worker.Config
	// live is in order of start.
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

func (g *group) start() {
	if g.err != nil {
		return
	}
	var w *fleet.Worker
	w, g.err = g.fleet.Start(fleet.Leasehold, g.config)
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

// lose strikes the oldest replica.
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
	last := at
	for _, spans := range g.histories() {
		for i := 1; i < len(spans); i++ {
			if start := spans[i].Start; start > at {
				last, into.gaps = max(last, start), append(into.gaps, start-spans[i-1].End)
			}
		}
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
