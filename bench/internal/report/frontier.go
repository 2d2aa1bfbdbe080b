package report

import (
	"slices"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

// frontierAxes lists the profiles and contenders that have a frontier.
func frontierAxes(all []*measure.Simulation) ([]string, []measure.Contender) {
	sought := slices.DeleteFunc(slices.Clone(all), func(s *measure.Simulation) bool { return s.Frontier == nil })
	return distinct(sought, func(s *measure.Simulation) string { return s.Profile.Name }),
		distinct(sought, func(s *measure.Simulation) measure.Contender { return s.Contender })
}

// frontierOf takes a pair from frontierAxes.
func frontierOf(all []*measure.Simulation, c measure.Contender, profile string) *measure.Frontier {
	return find(all, func(s *measure.Simulation) bool { return s.Contender == c && s.Profile.Name == profile }).Frontier
}
