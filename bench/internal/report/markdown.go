package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/profile"
)

// Markdown has every table, and shows the Plots from the directory img.
func (r *Results) Markdown() string {
	var p page
	p.say("# Benchmark report")
	p.say("Written by `make bench`. docs/performance.md has the method and the conclusions.")
	p.targets(r.targets())
	if s := r.Latency; s != nil {
		p.heading("Under latency", s.Conditions)
		p.latency(r)
	}
	if s := r.Sweep; s != nil {
		p.heading("Constant latency", s.Conditions)
		p.sweep(s.Figures)
	}
	if s := r.Simulator; s != nil {
		p.heading("The frontier (simulated)", s.Conditions)
		p.frontier(s)
	}
	if s := r.Events; s != nil {
		p.heading("Handover, crash, restart and recovery", s.Conditions)
		p.events(s)
	}
	if s := r.Candidates; s != nil {
		p.heading("Many candidates on one lock", s.Conditions)
		p.say("All candidates of a row are in one process, each with its own connection. "+
			"After %s of steady state, %d leaders in a row are shut down; they are replaced only where too few would be left.", s.Plan.Timings.Window(), s.Plan.Handovers)
		p.costs("candidates", s.Figures, true)
	}
	if s := r.Transfers; s != nil {
		p.heading("Transfers", s.Conditions)
		p.transfers(s)
	}
	if s := r.Locks; s != nil {
		p.heading("Many elections in one process", s.Conditions)
		p.say("The process leads every election, and shares one client or transport among them. Steady state lasts %s.", s.Plan.Timings.Window())
		p.costs("elections", s.Figures, false)
	}
	if s := r.Namespace; s != nil {
		p.heading("A few Leases in a busy namespace", s.Conditions)
		p.namespace(s)
	}
	if s := r.Speed; s != nil {
		p.heading("The simulator's speed", s.Conditions)
		p.say("One healthy candidate on one core, at the default timings, runs at %s times real time in the simulator. "+
			"client-go's elector under `testing/synctest`, on a lock that costs nothing, runs at %s times.", number(s.Figures.Simulator), number(s.Figures.ClientGo))
	}
	if s := r.Footprint; s != nil {
		p.heading("Footprint", s.Conditions)
		p.footprint(s.Figures)
	}
	p.gate(r)
	if r.Shards != nil {
		p.shards(r.Shards)
	}
	return strings.TrimSuffix(p.String(), "\n")
}

func (p *page) heading(title string, c Conditions) {
	p.say("## %s", title)
	busy := ""
	if c.Busy > 0 {
		busy = fmt.Sprintf(", with the processors %.0f%% busy", 100*c.Busy)
	}
	if len(c.Beside) > 0 {
		busy += ", beside " + strings.Join(c.Beside, ", ")
	}
	p.say("`%s` at %s on %s. This part took %s%s.", c.Command, c.Plan.Timings, c.Machine, c.Took.Round(time.Second), busy)
}

func (p *page) latency(r *Results) {
	cells := r.Latency.Figures
	p.say("Each election has three candidates. Requests and renewals are counted while the profile is in force. " +
		"The last two columns are the simulator's, for the same case.")
	for _, each := range distinct(cells, func(s *measure.Stability) profile.Profile { return s.Profile }) {
		p.say("### %s", each.Name)
		p.say("%s", describe(each))
		var rows [][]string
		for _, s := range cells {
			if s.Profile != each {
				continue
			}
			simulated := []string{none, none}
			if model := r.simulated(s.Contender, each.Name); model != nil {
				simulated = []string{number(model.LossesPerDay), share(model.Led)}
			}
			rows = append(rows, append([]string{
				name(s.Contender), fmt.Sprintf("%d in %s min", s.Losses, number(s.Watched.Minutes())), number(s.LossesPerDay()), share(s.Led()),
				seconds(s.Shared.Seconds()), number(s.RequestsPerSecond()), quantiles(s.Renewals),
			}, simulated...))
		}
		p.table([]string{"", "losses", "a day", "led", "two workers", "requests/s", "renewal p50 / p99", "simulated: a day", "led"}, rows)
	}
}

func describe(p profile.Profile) string {
	var faults []string
	side := map[profile.Side]string{profile.Both: "half of it each way", profile.Requests: "all on the way there", profile.Replies: "all on the way back"}[p.Side]
	if p.P50 != p.P99 {
		faults = append(faults, fmt.Sprintf("log-normal latency with median %s and p99 %s, %s", p.P50, p.P99, side))
	} else if p.P50 != 0 {
		faults = append(faults, fmt.Sprintf("%s of latency, %s", p.P50, side))
	}
	if p.Service > 0 {
		faults = append(faults, fmt.Sprintf("the store serves one request of each election every %s, and queues the rest", p.Service))
	}
	if p.Hang > 0 {
		faults = append(faults, number(100*p.Hang)+"% of requests are never answered")
	}
	if p.Fail > 0 {
		faults = append(faults, number(100*p.Fail)+"% of requests fail")
	}
	switch text := strings.Join(faults, "; "); {
	case text == "":
		return "Faults: none."
	case p.Every != 0:
		return fmt.Sprintf("Faults, for %s in every %s: %s. The real runs cut the calm between spells to two leases, "+
			"and count it as whole in the rates.", p.For, p.Every, text)
	default:
		return "Faults: " + text + "."
	}
}

func (p *page) sweep(cells []*measure.Stability) {
	p.say("One election for each cell meets the latency at once, and is watched for %s. A cell has the share of time led, "+
		"the terms lost if any, the time with two workers if any, and the requests a second.", cells[0].Watched.Round(time.Second))
	for _, side := range []profile.Side{profile.Requests, profile.Replies} {
		p.say("### Slow %s", side)
		p.say("![Share of time led, by the latency of %s](img/%s)", side, sweepPlot(side))
		header := append([]string{""}, distinct(cells, func(s *measure.Stability) string { return s.Profile.Name })...)
		var rows [][]string
		for _, c := range distinct(cells, func(s *measure.Stability) measure.Contender { return s.Contender }) {
			row := []string{name(c)}
			for _, s := range cells {
				if s.Contender == c && s.Profile.Side == side {
					row = append(row, sweepCell(s))
				}
			}
			rows = append(rows, row)
		}
		p.table(header, rows)
	}
}

func sweepCell(s *measure.Stability) string {
	text := fmt.Sprintf("%.0f%%", 100*s.Led())
	if s.Losses > 0 {
		text += fmt.Sprintf(" lost %d", s.Losses)
	}
	if s.Shared > 0 {
		text += fmt.Sprintf(" **two %.1f s**", s.Shared.Seconds())
	}
	return text + fmt.Sprintf(" %.1f/s", s.RequestsPerSecond())
}

func (p *page) frontier(s *Section[[]*measure.Simulation]) {
	p.say("A cell has the shortest lease that loses at most one term a day and is led 95%% of the time, over %s simulated hours, "+
		"then the crash failover at that lease, p50 / p99, and its requests a second: under 15 s, a shorter lease renews more often. "+
		"As in `leasehold sim tune`, a log-normal latency also has its median at p99 for 1%% of the time, in spells of one lease. The simulator has no model of `concurrency`.", number(s.Plan.Simulated.Hours()))
	profiles, contenders := frontierAxes(s.Figures)
	if len(profiles) == 0 {
		return
	}
	p.say("![Median crash failover at equal stability](img/%s)", frontierPlot)
	header := []string{""}
	for _, c := range contenders {
		header = append(header, name(c))
	}
	var rows [][]string
	for _, each := range profiles {
		row := []string{each}
		for _, c := range contenders {
			f, cell := frontierOf(s.Figures, c, each), "no lease will do"
			if f.Found {
				cell = fmt.Sprintf("%s: %s, %.1f/s", f.Lease, quantiles(f.Failover), f.RequestsPerSecond)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	p.table(header, rows)
}

func (p *page) events(s *Section[[]*measure.Gaps]) {
	p.say("The time until work resumes, p50 / p99, among real processes. Handover: SIGTERM, and on etcd again with %s added to the round trip. "+
		"Crash: the leader's host is gone. Restart: a lone leader is killed and started again on its host, under a new identity. "+
		"Recovery: the store is back after %s. With fewer than a hundred trials, p99 is the worst.", measure.RoundTrip, measure.Outage(s.Plan.Timings.LeaseDuration))
	events := []measure.Event{measure.Handover, measure.DistantHandover, measure.Crash, measure.Restart, measure.Recovery}
	header := []string{"", "trials"}
	for _, event := range events {
		header = append(header, string(event))
	}
	var rows [][]string
	for _, gaps := range s.Figures {
		row := []string{name(gaps.Contender), strconv.Itoa(gaps.After[measure.Crash].N)}
		for _, event := range events {
			row = append(row, quantiles(gaps.After[event]))
		}
		rows = append(rows, row)
	}
	p.table(header, rows)
}

func (p *page) costs(unit string, costs []*measure.Cost, withHandovers bool) {
	header := []string{"", unit, "losses", "requests/s", "CPU", "resident", "heap and stacks", "goroutines", "connections"}
	if withHandovers {
		header = append(header, "handover p50 / worst", "writes each")
	}
	var rows [][]string
	for _, c := range costs {
		row := []string{
			name(c.Contender), strconv.Itoa(c.Size), strconv.Itoa(c.Losses), number(c.RequestsPerSecond), fmt.Sprintf("%.1f%%", 100*c.CPU),
			megabytes(float64(c.Resident)), megabytes(float64(c.LiveBytes)), strconv.Itoa(c.Goroutines), strconv.Itoa(c.Connections), none, none,
		}
		if c.Resident == 0 {
			row[4], row[8] = none, none
		}
		if c.Handovers.N > 0 {
			row[9], row[10] = quantiles(c.Handovers), number(c.WritesPerHandover)
		}
		rows = append(rows, row[:len(header)])
	}
	p.table(header, rows)
}

func (p *page) transfers(s *Section[[]*measure.Transfers]) {
	p.say("`leasehold transfer` is run %d times, in turn with and without `--to`. A gap is from the end of one leader's work to the start of the next one's. "+
		"Cells are p50 / worst. No peer has this.", s.Plan.Handovers)
	var rows [][]string
	for _, t := range s.Figures {
		rows = append(rows, []string{name(t.Contender), strconv.Itoa(t.Candidates), quantiles(t.Named), quantiles(t.Any), quantiles(t.Command)})
	}
	p.table([]string{"", "candidates", "gap, to a named one", "gap, to any", "the command"}, rows)
}

func (p *page) namespace(s *Section[[]*measure.Traffic]) {
	p.say("One process leads %d Leases on one transport. The others are each renewed every %s, or as often as the server can. A cell has what the process receives.",
		measure.FewLeases, measure.OthersPeriod)
	var rows [][]string
	for _, t := range s.Figures {
		rows = append(rows, []string{name(t.Contender), kilobytesPerSecond(t.Alone), kilobytesPerSecond(t.Crowded)})
	}
	p.table([]string{"", "alone", fmt.Sprintf("among %d others", s.Plan.Others)}, rows)
}

func (p *page) footprint(f measure.Footprint) {
	p.table([]string{"least program on a Lease", "size, stripped", "packages"}, [][]string{
		{"**leasehold**", megabytes(float64(f.Leasehold.Bytes)), strconv.Itoa(f.Leasehold.Packages)},
		{"client-go", megabytes(float64(f.ClientGo.Bytes)), strconv.Itoa(f.ClientGo.Packages)},
	})
	p.table([]string{"call", "ns", "allocations"}, [][]string{
		{"`Term.Valid`", number(f.Valid.Nanoseconds), fmt.Sprint(f.Valid.Allocations)},
		{"`Elector.Status`", number(f.Status.Nanoseconds), fmt.Sprint(f.Status.Allocations)},
	})
}
