package main

import (
	"context"
	"slices"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/report"
)

// section is one part of the report.
type section struct {
	name string
	// takesPart is nil if there are no contenders to choose from.
	takesPart func(measure.Contender) bool
	// Sections with the same lane run in turn, and the lanes side by side. One without has the machine to itself.
	lane lane
	take measurement
	// fit, if set, cuts the plan down to what a small machine can serve.
	fit func(*measure.Plan)
}

type lane int

const (
	// alone is for what counts milliseconds or processor time, or takes all there is.
	alone lane = iota
	weatherLane
	stepLane
	outageLane
)

// measurement returns a function that files its figures.
type measurement struct {
	onServers bool
	run       func(context.Context, *measure.Rig) (file func(*report.Results, report.Conditions), err error)
}

func inProcess[Figures any](take func(*measure.Rig, context.Context) (Figures, error), place func(*report.Results) **report.Section[Figures]) measurement {
	return measurement{run: func(ctx context.Context, rig *measure.Rig) (func(*report.Results, report.Conditions), error) {
		figures, err := take(rig, ctx)
		return func(r *report.Results, c report.Conditions) {
			*place(r) = &report.Section[Figures]{Conditions: c, Figures: figures}
		}, err
	}}
}

func onServers[Figures any](take func(*measure.Rig, context.Context) (Figures, error), place func(*report.Results) **report.Section[Figures]) measurement {
	return measurement{onServers: true, run: inProcess(take, place).run}
}

type (
	rig         = measure.Rig
	results     = report.Results
	stabilities = *report.Section[[]*measure.Stability]
	gaps        = *report.Section[[]*measure.Gaps]
	costs       = *report.Section[[]*measure.Cost]
)

var (
	ungated = measure.Contender.Ungated
	gated   = measure.Contender.BesideTheGate
)

var sections = []section{
	{name: "footprint", take: inProcess((*rig).Footprint, func(r *results) **report.Section[measure.Footprint] { return &r.Footprint })},
	{name: "speed", take: inProcess((*rig).SimulatorSpeed, func(r *results) **report.Section[measure.Speed] { return &r.Speed })},
	{name: "simulator", takesPart: ungated, take: inProcess((*rig).Simulate, func(r *results) **report.Section[[]*measure.Simulation] { return &r.Simulator })},
	{name: "events", takesPart: ungated, take: onServers((*rig).Events, func(r *results) *gaps { return &r.Events })},
	{name: "candidates", takesPart: ungated, take: onServers((*rig).ManyCandidates, func(r *results) *costs { return &r.Candidates })},
	{name: "transfers", takesPart: measure.Contender.Transferable, take: onServers((*rig).ByTransfer, func(r *results) **report.Section[[]*measure.Transfers] { return &r.Transfers })},
	{name: "locks", takesPart: ungated, take: onServers((*rig).ManyLocks, func(r *results) *costs { return &r.Locks })},
	{name: "shards", takesPart: measure.Contender.Sharded, take: onServers((*rig).ManyShards, func(r *results) **report.Section[[]*measure.Sharding] { return &r.Shards })},
	{name: "latency", lane: weatherLane, takesPart: ungated, take: onServers((*rig).Latency, func(r *results) *stabilities { return &r.Latency })},
	{name: "sweep", lane: weatherLane, takesPart: ungated, take: onServers((*rig).ConstantLatency, func(r *results) *stabilities { return &r.Sweep })},
	{name: "gate", lane: weatherLane, takesPart: gated, take: onServers((*rig).Latency, func(r *results) *stabilities { return &r.Gate }),
		fit: func(p *measure.Plan) { p.Elections = (p.Elections + 3) / 4 }},
	{name: "failover", lane: weatherLane, takesPart: gated, take: onServers((*rig).Failovers, func(r *results) *gaps { return &r.Failover }),
		fit: func(p *measure.Plan) { p.Trials = (p.Trials + 1) / 2 }},
	{name: "steps", lane: stepLane, takesPart: gated, take: onServers((*rig).LatencySteps, func(r *results) *stabilities { return &r.Steps })},
	{name: "outages", lane: outageLane, takesPart: gated, take: onServers((*rig).ThroughOutages, func(r *results) **report.Section[[]*measure.Survival] { return &r.Outages })},
	// Last, since its thousands of Leases stay on the server.
	{name: "namespace", takesPart: measure.Contender.AmongOthers, take: onServers((*rig).AmongOthers, func(r *results) **report.Section[[]*measure.Traffic] { return &r.Namespace })},
}

func sectionNames() (names []string) {
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}

// stage is lanes that run side by side.
type stage map[lane][]section

// stages puts the chosen sections in order. In a quick run all that is on servers shares one stage.
func (o *options) stages() (stages []stage) {
	var shared stage
	for i, s := range sections {
		if !slices.Contains(o.sections, s.name) {
			continue
		}
		if o.quick && s.take.onServers {
			s.lane = lane(i + 1)
		}
		if s.lane == alone {
			stages = append(stages, stage{alone: {s}})
			continue
		}
		if shared == nil {
			shared = stage{}
			stages = append(stages, shared)
		}
		shared[s.lane] = append(shared[s.lane], s)
	}
	return stages
}
