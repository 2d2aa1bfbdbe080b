// Package report turns measurements into tables and plots.
package report

import (
	"slices"
	"time"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

// Results is the content of results.json. Durations are in nanoseconds. A
// section is nil if it wasn't run.
type Results struct {
	Latency    *Section[[]*measure.Stability]  `json:",omitempty"`
	Sweep      *Section[[]*measure.Stability]  `json:",omitempty"`
	Events     *Section[[]*measure.Gaps]       `json:",omitempty"`
	Candidates *Section[[]*measure.Cost]       `json:",omitempty"`
	Transfers  *Section[[]*measure.Transfers]  `json:",omitempty"`
	Locks      *Section[[]*measure.Cost]       `json:",omitempty"`
	Simulator  *Section[[]*measure.Simulation] `json:",omitempty"`
	Outages    *Section[[]*measure.Survival]   `json:",omitempty"`
	Failover   *Section[[]*measure.Gaps]       `json:",omitempty"`
	Gate       *Section[[]*measure.Stability]  `json:",omitempty"`
	Steps      *Section[[]*measure.Stability]  `json:",omitempty"`
	Shards     *Section[[]*measure.Sharding]   `json:",omitempty"`
	Namespace  *Section[[]*measure.Traffic]    `json:",omitempty"`
	Speed      *Section[measure.Speed]         `json:",omitempty"`
	Footprint  *Section[measure.Footprint]     `json:",omitempty"`
}

// Section is some figures, with how they came about.
type Section[Figures any] struct {
	Conditions
	Figures Figures
}

// Conditions are those of one section's run.
type Conditions struct {
	Command, Machine string
	Plan             measure.Plan
	Took             time.Duration
	// Busy is the share of all cores that was in use, by anything, or zero if unknown.
	Busy float64
	// Beside names the sections that shared the machine with it for a time.
	Beside []string `json:",omitempty"`
}

func figures[Row any](s *Section[[]*Row]) []*Row {
	if s == nil {
		return nil
	}
	return s.Figures
}

// find returns nil if no row matches.
func find[Row any](rows []*Row, match func(*Row) bool) *Row {
	if i := slices.IndexFunc(rows, match); i >= 0 {
		return rows[i]
	}
	return nil
}

// distinct lists the keys of rows in order of first appearance.
func distinct[Row any, Key comparable](rows []*Row, key func(*Row) Key) (keys []Key) {
	for _, row := range rows {
		if k := key(row); !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}

func (r *Results) simulated(c measure.Contender, profile string) *measure.Simulation {
	if r.Latency != nil && r.Simulator != nil && r.Latency.Plan.Timings != r.Simulator.Plan.Timings {
		return nil
	}
	return find(figures(r.Simulator), func(s *measure.Simulation) bool { return s.Contender == c && s.Profile.Name == profile })
}
