package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

// gate has the sections on the gate and the lease that stretches. Each of leasehold's rows is judged in place.
func (p *page) gate(r *Results) {
	if s := r.Outages; s != nil {
		p.heading("The gate: outages", s.Conditions)
		p.outages(s.Figures)
	}
	if s := r.Failover; s != nil {
		p.heading("The gate: host crash", s.Conditions)
		p.failover(s.Figures)
	}
	if s := r.Gate; s != nil {
		p.heading("The gate: restarts and time led", s.Conditions)
		p.restarts(s.Figures)
	}
	if s := r.Steps; s != nil {
		p.heading("The gate: a step in latency", s.Conditions)
		p.steps(s.Figures)
	}
}

func verdict(judged, met bool) string {
	switch {
	case !judged:
		return ""
	case met:
		return "met"
	}
	return "**missed**"
}

func (p *page) outages(cells []*measure.Survival) {
	p.say("The store refuses or ignores all three candidates. Target: the same process works again within a second, every time. `short` is %s.", measure.Short)
	var rows [][]string
	for _, s := range cells {
		outage := s.Outage.String() + map[bool]string{false: " refused", true: " silent"}[s.Silent]
		rows = append(rows, []string{
			outage, name(s.Contender), strconv.Itoa(s.Elections), strconv.Itoa(s.Kept), strconv.Itoa(s.Prompt), quantiles(s.Resumed),
			seconds(s.Shared.Seconds()), verdict(s.Contender.Ours(), s.Prompt == s.Elections && s.Shared == 0),
		})
	}
	p.table([]string{"outage", "", "elections", "no restart", "and within 1 s", "anybody works, p50 / p99", "two workers", "target"}, rows)
}

func (p *page) failover(all []*measure.Gaps) {
	p.say("Three processes on a healthy store. Target for `short` with a full Role: on a Lease a third of client-go's median, with no more requests; " +
		"on etcd under two thirds of `concurrency`'s.")
	var rows [][]string
	for _, g := range all {
		c, crash, judged := g.Contender, g.After[measure.Crash], ""
		if peer := find(all, func(o *measure.Gaps) bool { return !o.Contender.Ours() && o.Contender.Backend == c.Backend }); peer != nil && c.Short && !c.Basic {
			ratio := crash.P50 / peer.After[measure.Crash].P50
			met := ratio <= 1.0/3 && g.RequestsPerSecond <= peer.RequestsPerSecond || c.Backend == measure.Etcd && ratio < 2.0/3
			judged = fmt.Sprintf("%s: %.2f of the peer's", verdict(true, met), ratio)
		}
		rows = append(rows, []string{name(c), strconv.Itoa(crash.N), quantiles(crash), number(g.RequestsPerSecond), judged})
	}
	p.table([]string{"", "trials", "failover p50 / p99", "steady requests/s", "target"}, rows)
}

func (p *page) restarts(cells []*measure.Stability) {
	p.say("Target: no restart and one worker. For `short` also: led 99%%, or 97%% under spells and 95%% under `overload`, " +
		"and after the first minute no less than the peer on its backend. Without a gate each loss is a restart.")
	var rows [][]string
	for _, s := range cells {
		met := s.Restarts == 0 && s.Shared == 0
		if s.Contender.Short {
			met = met && s.Led() >= ledTarget(s) && !slices.ContainsFunc(cells, func(peer *measure.Stability) bool {
				return !peer.Contender.Ours() && peer.Contender.Backend == s.Contender.Backend && peer.Profile == s.Profile && peer.LedLater() > s.LedLater()+ledTolerance
			})
		}
		rows = append(rows, []string{
			s.Profile.Name, name(s.Contender), fmt.Sprintf("%d in %s min", s.Restarts, number(s.Watched.Minutes())), number(s.RestartsPerDay()),
			share(s.Led()), ledLater(s), seconds(s.Shared.Seconds()), number(s.RequestsPerSecond()), verdict(s.Contender.Ours(), met),
		})
	}
	p.table([]string{"profile", "", "restarts", "a day", "led", "after a minute", "two workers", "requests/s", "target"}, rows)
}

func ledTarget(s *measure.Stability) float64 {
	switch {
	case s.Profile.Service != 0:
		return 0.95
	case s.Profile.Every != 0:
		return 0.97
	}
	return 0.99
}

func ledLater(s *measure.Stability) string {
	if s.Later == 0 {
		return none
	}
	return share(s.LedLater())
}

func (p *page) steps(cells []*measure.Stability) {
	p.say("One election for each row meets the latency at once, for %s. Target for `short`, up to a quarter of its maximum: the last term begins within "+
		"four round trips, and the lease is short again within %s of the recovery, without growing on the way.", cells[0].Watched.Round(time.Second), measure.ShrinkWithin)
	var rows [][]string
	for _, s := range cells {
		step, latency := s.Step, s.Profile.P50
		resumed, lease, short := "never", none, none
		if step.Stays {
			resumed = fmt.Sprintf("%s, %.1f round trips", seconds(step.Resumed.Seconds()), step.Resumed.Seconds()/max(latency, time.Millisecond).Seconds())
		}
		if step.Lease != 0 {
			lease, short = seconds(step.Lease.Seconds()), "never"
		}
		if step.Short != 0 {
			short = fmt.Sprintf("%.0f s, regrew %d times", step.Short.Seconds(), step.Regrew)
		}
		met := step.Stays && step.Resumed <= 4*latency && s.Restarts == 0 && s.Shared == 0 && (step.Lease == 0 || step.Short != 0) && step.Regrew == 0
		rows = append(rows, []string{
			s.Profile.Name, name(s.Contender), strconv.Itoa(s.Restarts), share(s.Led()), seconds(s.Shared.Seconds()), resumed, lease, short,
			verdict(s.Contender.Short && latency <= measure.Short.MaxLeaseDuration/4, met),
		})
	}
	p.table([]string{"latency", "", "restarts", "led", "two workers", "last term began after", "longest lease", "short again after", "target"}, rows)
}
