package explore

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/sim/internal/engine"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// Search runs the scenarios of count seeds from first on all cores, and returns the report of the
// lowest that fails, or nil. progress is called once for each seed, from any goroutine.
func Search(ctx context.Context, draw func(uint64) *spec.Scenario, first, count uint64, progress func()) (*judge.Report, error) {
	var (
		next, limit atomic.Uint64
		mu          sync.Mutex
		lowest      *judge.Report
	)
	limit.Store(count)
	workers, ctx := errgroup.WithContext(ctx)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() error {
			// Seeds are handed out in order and always finished, so the lowest
			// failure is found however the workers are scheduled.
			for i := next.Add(1) - 1; i < limit.Load(); i = next.Add(1) - 1 {
				report, err := engine.Run(ctx, draw(first+i), engine.Options{})
				if err != nil {
					return err
				}
				progress()
				mu.Lock()
				if len(report.Violations) > 0 && i < limit.Load() {
					lowest = report
					limit.Store(i)
				}
				mu.Unlock()
			}
			return nil
		})
	}
	err := workers.Wait()
	return lowest, err
}
