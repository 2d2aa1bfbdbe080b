package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

var figures gaps

// gaps collects the measured times without a worker, by event and backend.
type gaps struct {
	mu      sync.Mutex
	byEvent map[string][]time.Duration
}

func (g *gaps) add(event string, gap time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byEvent == nil {
		g.byEvent = map[string][]time.Duration{}
	}
	g.byEvent[event] = append(g.byEvent[event], gap.Round(100*time.Microsecond))
}

func (g *gaps) print() {
	if trials == 0 {
		return
	}
	for _, event := range slices.Sorted(maps.Keys(g.byEvent)) {
		sorted := slices.Sorted(slices.Values(g.byEvent[event]))
		fmt.Printf("%-55s n=%d median %-10v worst %v\n", event, len(sorted), sorted[len(sorted)/2], sorted[len(sorted)-1])
	}
}

// settling is how long an election runs before its fault. For figures it is
// random, so that trials strike at every phase of the renewals.
func settling() time.Duration {
	if trials == 0 {
		return 500 * time.Millisecond
	}
	return 4*time.Second + rand.N(2*time.Second)
}
