package render

import (
	"fmt"
	"math"
	"time"

	"github.com/leasehold/leasehold/sim/internal/judge"
)

// load is how many of the terms go on, on average, in each of so many equal parts of the time.
func load(terms []*judge.Term, end time.Duration, parts int) []float64 {
	sums, scale := make([]float64, parts), float64(parts)/float64(max(end, 1))
	for _, t := range terms {
		from, to := float64(t.From)*scale, float64(t.To)*scale
		for i := int(from); i < parts && float64(i) < to; i++ {
			sums[i] += min(to, float64(i+1)) - max(from, float64(i))
		}
	}
	return sums
}

func (r row) bars(heights []float64, tallest float64) {
	glyphs := row("▁▂▃▄▅▆▇█")
	for i, height := range heights {
		if height > 0 {
			r[i] = glyphs[min(max(int(math.Round(height/tallest*8)), 1), 8)-1]
		}
	}
}

// idleRows show the shards that had no worker, however many pods there was no room for.
// Handovers are too short to count.
func (p *page) idleRows() {
	for _, job := range p.Jobs {
		var gaps []*judge.Term
		for _, t := range job.ShardTerms {
			if t.Before != nil && t.From-t.Before.To > t.By.Release.RetryPeriod/4 {
				gaps = append(gaps, &judge.Term{From: t.Before.To, To: t.From})
			}
		}
		if r := p.newRow(); len(gaps) > 0 {
			r.bars(load(gaps, p.End, len(r)), max(p.tallest, 1))
			p.writeRow("idle", r)
		}
	}
}

// shardBars has one for each time in which the pod's number of shards stayed about the same.
func (d *pageData) shardBars(l *lane) (bars []bar) {
	const parts = 200
	sums, end := load(l.shards, d.report.End, parts), d.report.End
	for from, to := 0, 1; to <= parts; to++ {
		owned := int(math.Ceil(sums[from] - 1e-6))
		if to < parts && math.Abs(sums[to]-sums[from]) < 0.5 && (sums[to] > 0) == (sums[from] > 0) {
			continue
		}
		if owned > 0 {
			bars = append(bars, d.bar(end/parts*time.Duration(from), end/parts*time.Duration(to), "work", fmt.Sprint(owned), l.pod+" has about "+count(owned, "shard")))
		}
		from = to
	}
	return bars
}
