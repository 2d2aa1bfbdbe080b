package engine

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// What a scenario costs depends on how its elections react, so no check of the
// file can tell. These limits are counts, which keeps a refusal repeatable.
const (
	// mostWork is above what the largest healthy election needs. A unit is one level of
	// the queue, or anything else that takes about as long: some 15 ns.
	mostWork = 1_000_000_000
	// stretch is the work from whose pace the rest is foretold. No single burst is that long.
	stretch = mostWork / 20
	// historyWork is the price of a term or a process, and so bounds the memory that
	// the report keeps. peerWork is that of a request of client-go's.
	historyWork, peerWork = 2000, 20
	// shardWork is that of a shard's term, and replicaWork that of a step in a group of shards.
	shardWork, replicaWork = 400, 20
	// overlapWork is the price of judging one pair of workers.
	overlapWork = 4
	// mostInFlight bounds the memory of calls.
	mostInFlight = 250_000
	// firstSweep is the length of the queue at which it is first cleared of moot calls.
	firstSweep = 1 << 14
)

// cost is what a run has used so far.
type cost struct {
	work int64
	// The current stretch began at that work and time.
	stretchWork int64
	stretchAt   time.Duration
	sweepAt     int
}

// charge counts one step, and refuses a run that is growing too costly.
func (w *world) charge() error {
	c, waiting := &w.cost, len(w.queue.entries)
	c.work += int64(bits.Len(uint(waiting)) + len(w.conditions)/2)
	if waiting > max(c.sweepAt, firstSweep) {
		if w.sweep(); len(w.queue.entries) > mostInFlight {
			return w.tooMuch(fmt.Sprintf("over %d messages are on their way at once", mostInFlight), "shorten the delay or partition that holds them up")
		}
		c.sweepAt = len(w.queue.entries) + min(len(w.queue.entries), mostInFlight/8)
	}
	if c.work-c.stretchWork < stretch {
		return nil
	}
	stretchesLeft := float64(w.scenario.Duration-w.now) / float64(max(w.now-c.stretchAt, 1))
	if total := float64(c.work) + stretchesLeft*stretch; total > mostWork {
		return w.tooMuch(fmt.Sprintf("it is on course for %.1f times the limit of work", total/mostWork), "shorten duration, have fewer or rarer events")
	}
	c.stretchWork, c.stretchAt = c.work, w.now
	return nil
}

func (w *world) tooMuch(what, remedy string) error {
	return fmt.Errorf("too much to simulate: at %s %s; %s, or lower replicas", judge.Stamp(w.now), what, remedy)
}

// sweep drops the calls that can have no effect. A long partition would otherwise
// hold every read that was ever given up.
func (w *world) sweep() {
	// Even a read that was given up takes its turn in a store's queue.
	readsLoad := slices.ContainsFunc(w.scenario.Events, func(e spec.Event) bool { return e.Do == spec.Queue })
	w.queue.remove(func(t task) bool {
		c, ok := t.(*call)
		return ok && (c.answered || !c.writes && !readsLoad) && c.givenUp()
	})
}

func (c *call) givenUp() bool {
	if c.stream != nil {
		return c.stream.closed
	}
	return !c.client.awaits(c)
}
