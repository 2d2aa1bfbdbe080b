package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/profile"
)

// target is one comparison of leasehold with its best peer, or with a fixed bound.
type target struct {
	what        string
	contender   measure.Contender
	ours, other string
	goal        string
	met         bool
}

func (p *page) targets(targets []target) {
	var rows [][]string
	for _, t := range targets {
		verdict := "met"
		if !t.met {
			verdict = "**missed**"
		} else if !t.contender.Headline() || t.contender.Basic {
			continue
		}
		rows = append(rows, []string{t.what, t.contender.String(), t.ours, t.other, t.goal, verdict})
	}
	if len(rows) > 0 {
		p.say("## Targets")
		p.say("The rows of `lease/leasehold` and `etcd/leasehold`, and every row that another setup misses.")
		p.table([]string{"what", "setup", "leasehold", "best peer", "target", ""}, rows)
	}
}

func (r *Results) targets() []target {
	return slices.Concat(r.lossTargets(), r.failoverTargets(), r.handoverTargets(), r.steadyTargets(),
		r.burstTargets(), r.transferTargets(), r.spellTargets(), r.processTargets(), r.namespaceTargets(), r.speedTargets(), r.footprintTargets())
}

// pairs calls each with every row of leasehold's, and the row of the peer on its
// backend that is alike and has the lowest score.
func pairs[Row any](rows []*Row, who func(*Row) measure.Contender, alike func(a, b *Row) bool, score func(*Row) float64, each func(ours, peer *Row)) {
	for _, ours := range rows {
		peers := slices.DeleteFunc(slices.Clone(rows), func(peer *Row) bool {
			return who(peer).Ours() || who(peer).Backend != who(ours).Backend || !alike(ours, peer)
		})
		if who(ours).Ours() && len(peers) > 0 {
			each(ours, slices.MinFunc(peers, func(a, b *Row) int { return cmp.Compare(score(a), score(b)) }))
		}
	}
}

func by(peer measure.Contender, figure string) string { return peer.Setup() + ": " + figure }

// lossTargets goes by the simulator where it has the peer, because the real runs
// are too short for low rates. They must bear it out as far as they can.
func (r *Results) lossTargets() (targets []target) {
	rates := func(s *measure.Stability, simulated bool) (losses, led float64) {
		if model := r.simulated(s.Contender, s.Profile.Name); model != nil && simulated {
			return model.LossesPerDay, model.Led
		}
		return s.LossesPerDay(), s.Led()
	}
	// One who seldom leads seldom loses, so each second of the day without a leader counts as a loss.
	score := func(s *measure.Stability) float64 {
		losses, led := rates(s, true)
		return losses + (1-led)*(24*time.Hour).Seconds()
	}
	pairs(figures(r.Latency), func(s *measure.Stability) measure.Contender { return s.Contender },
		func(a, b *measure.Stability) bool { return a.Profile == b.Profile && a.Profile != profile.Healthy }, score,
		func(ours, peer *measure.Stability) {
			what, simulated := "losses a day, "+ours.Profile.Name, r.simulated(peer.Contender, peer.Profile.Name) != nil
			if simulated {
				what += " (simulated)"
			}
			losses, led := rates(ours, simulated)
			peerLosses, peerLed := rates(peer, simulated)
			targets = append(targets, target{
				what, ours.Contender, number(losses) + ", led " + share(led), by(peer.Contender, number(peerLosses)+", led "+share(peerLed)),
				"a tenth, led no less, one worker",
				losses <= peerLosses/10 && led >= peerLed-ledTolerance && ours.Shared == 0 && ours.Losses <= peer.Losses,
			})
		})
	return targets
}

// ledTolerance covers the first election of a simulated run.
const ledTolerance = 1e-4

func (r *Results) failoverTargets() (targets []target) {
	failover := func(s *measure.Simulation) float64 {
		if !s.Frontier.Found {
			return math.Inf(1)
		}
		return s.Frontier.Failover.P50
	}
	show := func(s *measure.Simulation) string {
		if !s.Frontier.Found {
			return "no lease will do"
		}
		return seconds(failover(s))
	}
	alike := func(a, b *measure.Simulation) bool {
		return a.Profile == b.Profile && b.Frontier != nil && (a.Profile.P50 != a.Profile.P99 || a.Profile.Hang > 0)
	}
	pairs(figures(r.Simulator), func(s *measure.Simulation) measure.Contender { return s.Contender }, alike, failover,
		func(ours, peer *measure.Simulation) {
			targets = append(targets, target{
				"failover at equal stability, " + ours.Profile.Name + " (simulated)", ours.Contender, show(ours), by(peer.Contender, show(peer)),
				"half", ours.Frontier.Found && failover(ours) <= failover(peer)/2,
			})
		})
	return targets
}

func (r *Results) handoverTargets() (targets []target) {
	median := func(g *measure.Gaps) float64 {
		if g.Contender.Backend == measure.Etcd {
			return g.After[measure.DistantHandover].P50
		}
		return g.After[measure.Handover].P50
	}
	pairs(figures(r.Events), func(g *measure.Gaps) measure.Contender { return g.Contender }, func(_, _ *measure.Gaps) bool { return true }, median,
		func(ours, peer *measure.Gaps) {
			t := target{"clean handover", ours.Contender, seconds(median(ours)), by(peer.Contender, seconds(median(peer))), "a fiftieth", median(ours) <= median(peer)/50}
			if ours.Contender.Backend == measure.Etcd {
				t.what, t.goal = fmt.Sprintf("clean handover, round trip %s", measure.RoundTrip), "within two round trips"
				t.met = median(ours) <= median(peer)+2*measure.RoundTrip.Seconds()
			}
			targets = append(targets, t)
		})
	return targets
}

func costOwner(c *measure.Cost) measure.Contender { return c.Contender }

func (r *Results) steadyTargets() (targets []target) {
	add := func(candidates int, ours, peer measure.Contender, rate, peerRate, fraction float64, goal string) {
		if ours.Backend != measure.Etcd {
			what := fmt.Sprintf("steady requests/s, %d candidates", candidates)
			targets = append(targets, target{what, ours, number(rate), by(peer, number(peerRate)), goal, rate <= peerRate*fraction})
		}
	}
	pairs(figures(r.Latency), func(s *measure.Stability) measure.Contender { return s.Contender },
		func(a, b *measure.Stability) bool {
			return a.Profile == profile.Healthy && b.Profile == profile.Healthy
		}, (*measure.Stability).RequestsPerSecond,
		func(ours, peer *measure.Stability) {
			add(3, ours.Contender, peer.Contender, ours.RequestsPerSecond(), peer.RequestsPerSecond(), 1.0/2, "half")
		})
	pairs(figures(r.Candidates), costOwner, func(a, b *measure.Cost) bool { return a.Size == 100 && b.Size == 100 },
		func(c *measure.Cost) float64 { return c.RequestsPerSecond },
		func(ours, peer *measure.Cost) {
			add(100, ours.Contender, peer.Contender, ours.RequestsPerSecond, peer.RequestsPerSecond, 1.0/50, "a fiftieth")
		})
	return targets
}

func (r *Results) burstTargets() (targets []target) {
	show := func(c *measure.Cost) string {
		return fmt.Sprintf("median %s, worst %s, %s writes each", seconds(c.Handovers.P50), seconds(c.Handovers.P99), number(c.WritesPerHandover))
	}
	pairs(figures(r.Candidates), costOwner, func(a, b *measure.Cost) bool { return a.Size >= 1000 && a.Size == b.Size && b.Handovers.N > 0 },
		func(c *measure.Cost) float64 { return c.Handovers.P99 },
		func(ours, peer *measure.Cost) {
			targets = append(targets, target{
				fmt.Sprintf("%d handovers among %d", ours.Handovers.N, ours.Size), ours.Contender, show(ours), by(peer.Contender, show(peer)),
				"median 25 ms, worst 1 s, 5 writes", ours.Handovers.P50 <= 0.025 && ours.Handovers.P99 <= 1 && ours.WritesPerHandover <= 5,
			})
		})
	return targets
}

func (r *Results) transferTargets() (targets []target) {
	for _, t := range figures(r.Transfers) {
		gap := max(t.Named.P50, t.Any.P50)
		targets = append(targets, target{fmt.Sprintf("a transfer's gap among %d", t.Candidates), t.Contender, seconds(gap), none, "median 50 ms", gap <= 0.05})
	}
	return targets
}

func (r *Results) spellTargets() (targets []target) {
	cells := figures(r.Latency)
	for _, s := range cells {
		healthy := find(cells, func(h *measure.Stability) bool { return h.Contender == s.Contender && h.Profile == profile.Healthy })
		if s.Contender.Ours() && s.Profile.Every != 0 && healthy != nil {
			ratio := s.RequestsPerSecond() / healthy.RequestsPerSecond()
			targets = append(targets, target{"requests during " + s.Profile.Name, s.Contender, number(ratio) + " × healthy", none, "3 × healthy", ratio <= 3})
		}
	}
	return targets
}

func (r *Results) processTargets() (targets []target) {
	show := func(c *measure.Cost) string {
		return fmt.Sprintf("%d lost, %s resident, %.1f%% of a core", c.Losses, megabytes(float64(c.Resident)), 100*c.CPU)
	}
	pairs(figures(r.Locks), costOwner, func(a, b *measure.Cost) bool { return a.Size >= 1000 && a.Size == b.Size },
		func(c *measure.Cost) float64 { return float64(c.Resident) },
		func(ours, peer *measure.Cost) {
			goal, met := "no more memory or CPU", ours.Resident <= peer.Resident && ours.CPU <= peer.CPU
			if ours.Contender.Backend == measure.Etcd {
				goal = "1.5 × the memory, half the requests, one connection"
				met = 2*ours.Resident <= 3*peer.Resident && 2*ours.RequestsPerSecond <= peer.RequestsPerSecond && ours.Connections <= 1
			}
			targets = append(targets, target{
				fmt.Sprintf("%d elections in one process", ours.Size), ours.Contender, show(ours), by(peer.Contender, show(peer)),
				"no loss, " + goal, ours.Losses == 0 && met,
			})
		})
	return targets
}

func (r *Results) namespaceTargets() (targets []target) {
	for _, t := range figures(r.Namespace) {
		if t.Contender.Ours() && t.Alone > 0 {
			targets = append(targets, target{
				fmt.Sprintf("%d Leases among %d", measure.FewLeases, r.Namespace.Plan.Others), t.Contender, kilobytesPerSecond(t.Crowded), none,
				"twice the " + kilobytesPerSecond(t.Alone) + " alone", t.Crowded <= 2*t.Alone,
			})
		}
	}
	return targets
}

func (r *Results) speedTargets() []target {
	if r.Speed == nil {
		return nil
	}
	ratio := r.Speed.Figures.Simulator / r.Speed.Figures.ClientGo
	return []target{{"the simulator on one core", measure.Contenders[0], number(ratio) + " × client-go under synctest", none, "4 ×", ratio >= 4}}
}

func (r *Results) footprintTargets() []target {
	if r.Footprint == nil {
		return nil
	}
	f, ours := r.Footprint.Figures, measure.Contenders[0]
	return []target{
		{"least program", ours, megabytes(float64(f.Leasehold.Bytes)), "client-go: " + megabytes(float64(f.ClientGo.Bytes)), "half", 2*f.Leasehold.Bytes <= f.ClientGo.Bytes},
		{"`Term.Valid`", ours, fmt.Sprintf("%s ns, %d allocations", number(f.Valid.Nanoseconds), f.Valid.Allocations), none, "no allocation", f.Valid.Allocations == 0},
	}
}
