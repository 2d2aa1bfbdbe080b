package measure

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/test/rig/proc"
)

// Failovers crashes the leader's host among three real processes, on a healthy store.
func (r *Rig) Failovers(ctx context.Context) ([]*Gaps, error) { return r.trials(ctx, r.runFailover) }

func (r *Rig) runFailover(ctx context.Context, gaps *Gaps) error {
	c := gaps.Contender
	t := &trial{rig: r, gaps: gaps, config: r.configure(r.tenant, c, r.via(c, r.address(c)))}
	defer t.fleet.Close()
	t.join()
	t.awaitWork(ctx, 0)
	for range replicas - 1 {
		t.join()
	}
	r.settle(ctx)
	before, began := t.requests(), time.Now()
	proc.Sleep(ctx, r.Timings.LeaseDuration)
	rate := float64(t.requests()-before) / time.Since(began).Seconds()
	t.replaceLeader(ctx, Crash, func() { t.leader.Crash() })

	gaps.mu.Lock()
	defer gaps.mu.Unlock()
	gaps.RequestsPerSecond += rate / float64(c.sample(r.Trials))
	return t.err
}

func (t *trial) requests() (sum int64) {
	for _, w := range t.fleet.Workers() {
		used, err := w.Usage(false)
		if sum += used.Requests; err != nil {
			t.err = err
		}
	}
	return sum
}
