package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

// none stands for a figure that wasn't measured.
const none = "–"

// page is Markdown under construction.
type page struct{ strings.Builder }

func (p *page) say(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

func (p *page) table(header []string, rows [][]string) {
	line := func(cells []string) { fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | ")) }
	line(header)
	fmt.Fprintf(p, "|%s\n", strings.Repeat("---|", len(header)))
	for _, row := range rows {
		line(row)
	}
	p.WriteString("\n")
}

// number keeps three digits, and all of those before the point.
func number(x float64) string {
	if x >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func seconds(s float64) string {
	switch {
	case s == 0:
		return "0"
	case s < 1:
		return number(s*1000) + " ms"
	}
	return number(s) + " s"
}

// share rounds down, so that 100% means all of the time.
func share(x float64) string {
	return strconv.FormatFloat(math.Floor(x*10000)/100, 'f', -1, 64) + "%"
}

func megabytes(bytes float64) string {
	if bytes == 0 {
		return none
	}
	return number(bytes/1e6) + " MB"
}

func kilobytesPerSecond(bytes float64) string { return number(bytes/1e3) + " kB/s" }

func quantiles(q measure.Quantiles) string {
	if q.N == 0 {
		return none
	}
	return seconds(q.P50) + " / " + seconds(q.P99)
}

func name(c measure.Contender) string {
	if c.Ours() {
		return "**" + c.String() + "**"
	}
	return c.String()
}
