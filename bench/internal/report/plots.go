package report

import (
	"slices"

	"github.com/go-analyze/charts"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/profile"
)

const frontierPlot = "frontier.svg"

func sweepPlot(side profile.Side) string { return "slow-" + string(side) + ".svg" }

// Plots returns SVG files by name.
func (r *Results) Plots() (map[string][]byte, error) {
	drawings := map[string]func(*charts.Painter) error{}
	if cells := figures(r.Sweep); len(cells) > 0 {
		for _, side := range []profile.Side{profile.Requests, profile.Replies} {
			drawings[sweepPlot(side)] = func(p *charts.Painter) error { return p.BarChart(sweepChart(cells, side)) }
		}
	}
	if profiles, _ := frontierAxes(figures(r.Simulator)); len(profiles) > 0 {
		drawings[frontierPlot] = func(p *charts.Painter) error { return p.BarChart(frontierChart(r.Simulator.Figures)) }
	}
	files := map[string][]byte{}
	for file, draw := range drawings {
		painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 1000, Height: 400})
		err := draw(painter)
		if err == nil {
			files[file], err = painter.Bytes()
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// colours are blue and green for leasehold, and warm for its peers.
var colours = map[string]string{
	"leasehold": "#1f5fbf", "leasehold-basic": "#8fb8ee", "client-go": "#d1495b", "client-go-tuned": "#f2a65a", "concurrency": "#8d6a9f",
}

func barChart(title string, labels []string, contenders []measure.Contender, value func(c measure.Contender, label string) float64) charts.BarChartOption {
	var series charts.BarSeriesList
	var palette []charts.Color
	for _, c := range contenders {
		bars := charts.BarSeries{Name: c.String()}
		for _, label := range labels {
			bars.Values = append(bars.Values, value(c, label))
		}
		colour := colours[c.Setup()]
		if c.Ours() && c.Backend == measure.Etcd {
			colour = "#2a9d8f"
		}
		series, palette = append(series, bars), append(palette, charts.ColorFromHex(colour))
	}
	chart := charts.NewBarChartOptionWithSeries(series)
	chart.Theme = charts.GetTheme(charts.ThemeLight).WithSeriesColors(palette)
	chart.Title.Text, chart.CategoryAxis.Labels = title, labels
	chart.CategoryAxis.LabelCount, chart.CategoryAxis.LabelFontStyle = len(labels), charts.NewFontStyleWithSize(10)
	chart.Legend = charts.LegendOption{Offset: charts.OffsetStr{Top: charts.PositionBottom}, Symbol: charts.SymbolSquare, FontStyle: charts.NewFontStyleWithSize(10)}
	chart.BarMargin = new(0.0)
	chart.ValueAxis = []charts.ValueAxisOption{{Min: new(0.0), PreferNiceIntervals: new(true)}}
	return chart
}

// plotted keeps a chart readable.
func plotted(contenders []measure.Contender) []measure.Contender {
	if !slices.ContainsFunc(contenders, measure.Contender.Headline) {
		return contenders
	}
	return slices.DeleteFunc(contenders, func(c measure.Contender) bool { return !c.Headline() })
}

func sweepChart(cells []*measure.Stability, side profile.Side) charts.BarChartOption {
	latencies := distinct(cells, func(s *measure.Stability) string { return s.Profile.Name })
	contenders := plotted(distinct(cells, func(s *measure.Stability) measure.Contender { return s.Contender }))
	chart := barChart("Time led (%), by the constant latency of "+string(side), latencies, contenders, func(c measure.Contender, latency string) float64 {
		return 100 * find(cells, func(s *measure.Stability) bool {
			return s.Contender == c && s.Profile.Name == latency && s.Profile.Side == side
		}).Led()
	})
	chart.ValueAxis[0].Max, chart.ValueAxis[0].LabelCount = new(100.0), 5
	return chart
}

func frontierChart(all []*measure.Simulation) charts.BarChartOption {
	profiles, contenders := frontierAxes(all)
	chart := barChart("Median crash failover (s) at one loss a day, simulated; no bar: no lease will do", profiles, plotted(contenders),
		func(c measure.Contender, profile string) float64 {
			if f := frontierOf(all, c, profile); f.Found {
				return f.Failover.P50
			}
			return charts.GetNullValue()
		})
	for i := range chart.SeriesList {
		chart.SeriesList[i].Label = charts.SeriesLabel{
			Show: new(true), FontStyle: charts.NewFontStyleWithSize(8),
			ValueFormatter: func(x float64) string { return charts.FormatValueHumanize(x, 0, false) },
		}
	}
	return chart
}
