package report

import (
	"fmt"
	"strconv"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

func (p *page) shards(s *Section[[]*measure.Sharding]) {
	p.heading("Shards", s.Conditions)
	p.say("Each row has %d processes, started one after another. leasehold runs a group. A peer runs an election for each shard, on one client for each process, "+
		"and has a count of its own (`-peer-shards`), because a small machine can't serve a polling candidate for each of a thousand shards in every process. "+
		"Each `concurrency` election has its own session; with one session for each process its requests wouldn't grow with the shards. "+
		"Target: at most twice the requests of %[1]d plain leaders, and a spread within one shard.", s.Plan.Replicas)
	var rows [][]string
	for _, f := range s.Figures {
		plain := none
		if f.Contender.Ours() {
			plain = number(f.PlainRequestsPerSecond)
		}
		rows = append(rows, []string{
			name(f.Contender), strconv.Itoa(f.Shards), number(f.RequestsPerSecond), plain, fmt.Sprintf("%d to %d", f.Fewest, f.Most),
			verdict(f.Contender.Ours(), f.RequestsPerSecond <= 2*f.PlainRequestsPerSecond && f.Most-f.Fewest <= 1),
		})
	}
	p.table([]string{"", "shards", "steady requests/s", "plain leaders' requests/s", "shards of a replica", "target"}, rows)
	p.shardChanges(s)
}

// unjudged stands for a limit that depends on another section.
const unjudged = -1

func (p *page) shardChanges(s *Section[[]*measure.Sharding]) {
	p.say("A join counts from the start of its process. A gap runs from the end of a shard's work, or its owner's death, to its next term. " +
		"Target: no more moves than needed, balance within 2 s, and a gap of at most 250 ms after a drain. " +
		"A partition, or a crash without proof of death, may take a second more than a plain election's, which the section on events has.")
	var rows [][]string
	for _, f := range s.Figures {
		if !f.Contender.Ours() {
			continue
		}
		row := func(event string, c measure.Change, balance, gap float64) {
			rows = append(rows, []string{
				name(f.Contender), event, strconv.Itoa(c.Balanced.N), quantiles(c.Balanced), strconv.Itoa(c.Gap.N), strconv.Itoa(c.Needed), quantiles(c.Gap),
				verdict(c.Gap.N > c.Needed || balance != unjudged, c.Gap.N <= c.Needed && c.Balanced.P99 <= balance && c.Gap.P99 <= gap),
			})
		}
		row("join", f.Join, 2, 0.25)
		row("leave", f.Leave, 2, 0.25)
		row(fmt.Sprintf("leave, beside one shard that drains for %s", s.Plan.SlowDrain()), f.SlowLeave, 2, 0.25)
		row("crash with proof of death", f.Kill, 2, 2)
		row("crash without", f.Crash, unjudged, unjudged)
		row("partition", f.Partition, unjudged, unjudged)
		row(fmt.Sprintf("store refuses for %s", s.Plan.ShortOutage()), f.Outage, 0, 0)
	}
	p.table([]string{"", "event", "trials", "balanced after, p50 / p99", "moves", "needed", "gap p50 / p99", "target"}, rows)
}
