package render

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

//go:embed page.html
var pageSource string

// These keep the page quick to open.
const (
	mostPageLanes = 200
	mostBars      = 500
)

type pageData struct {
	Name, About, Verdict, Source string
	Seed                         uint64
	Bad                          bool
	Totals                       []string
	Ticks, Overlaps              []bar
	Sections                     []section
	// Omitted says what there was no room for.
	Omitted []string
	Stories []story

	report *judge.Report
}

type section struct {
	Title  string
	Tracks []track
}

type track struct {
	Name, Detail string
	Bars         []bar
}

// bar is placed in percent of the width.
type bar struct {
	Left, Width float64
	Class, Text string
	Tip         []string
}

// HTML writes one page that needs no other file and runs no script.
func HTML(w io.Writer, r *judge.Report, name string) error {
	page, err := template.New("").Funcs(template.FuncMap{"stamp": judge.Stamp}).Parse(pageSource)
	if err != nil {
		return err
	}
	d := &pageData{
		Name: name, About: r.Scenario.About, Seed: r.Scenario.Seed, Source: string(r.Scenario.YAML()),
		Verdict: Verdict(r), Bad: len(r.Overlaps)+len(r.Violations) > 0 || len(r.Terms) == 0, report: r,
	}
	for _, job := range r.Jobs {
		d.Totals = append(d.Totals, totals(r, job))
	}
	for _, t := range ticks(r.End, 12) {
		d.Ticks = append(d.Ticks, d.bar(t, t, "", spec.FormatDuration(t)))
	}
	for _, o := range r.Overlaps[:min(len(r.Overlaps), mostBars)] {
		d.Overlaps = append(d.Overlaps, d.bar(o.From(), o.To(), "", ""))
	}
	d.Sections = []section{{"Events", d.eventTracks()}, {"Locks", d.lockTracks()}, {"Candidates", d.podTracks()}}
	d.Stories, _ = stories(r)
	return page.Execute(w, d)
}

func (d *pageData) bar(from, to time.Duration, class, text string, tip ...string) bar {
	end := max(d.report.End, 1)
	when := judge.Stamp(from)
	if to = min(to, end); to > from {
		when += " to " + judge.Stamp(to)
	}
	percent := func(t time.Duration) float64 { return 100 * float64(t) / float64(end) }
	return bar{Left: percent(from), Width: percent(to - from), Class: class, Text: text, Tip: append(tip, when)}
}

func (d *pageData) track(name, detail string, bars []bar) track {
	if more := len(bars) - mostBars; more > 0 {
		d.Omitted = append(d.Omitted, fmt.Sprintf("%s of %s", count(more, "bar"), name))
	}
	return track{name, detail, bars[:min(len(bars), mostBars)]}
}

func (d *pageData) eventTracks() (tracks []track) {
	var order []spec.Action
	bars := map[spec.Action][]bar{}
	for _, note := range d.report.Notes {
		if bars[note.Action] == nil {
			order = append(order, note.Action)
		}
		class := "fault"
		if note.Until == note.At {
			class = "moment"
		}
		bars[note.Action] = append(bars[note.Action], d.bar(note.At, note.Until, class, note.Text, note.Text))
	}
	for _, action := range order {
		tracks = append(tracks, d.track(action.String(), "", bars[action]))
	}
	return tracks
}

func (d *pageData) lockTracks() (tracks []track) {
	for _, lock := range d.report.Locks {
		var bars []bar
		for i, span := range lock.Spans {
			to := d.report.End
			if i+1 < len(lock.Spans) {
				to = lock.Spans[i+1].From
			}
			if span.State == driver.Held {
				bars = append(bars, d.bar(span.From, to, "held", span.Holder, lock.Name+" names "+span.Holder))
			} else if span.State != driver.Absent {
				bars = append(bars, d.bar(span.From, to, "vacant", span.State.String(), lock.Name+" is "+span.State.String()))
			}
		}
		tracks = append(tracks, d.track(lock.Name, "", bars))
	}
	return tracks
}

func (d *pageData) podTracks() (tracks []track) {
	shown, omitted := lanes(d.report, mostPageLanes)
	if omitted > 0 {
		d.Omitted = append(d.Omitted, count(omitted, "pod"))
	}
	for _, l := range shown {
		detail := l.lives[0].Release.String()
		if last := l.lives[len(l.lives)-1].Release.String(); last != detail {
			detail += " → " + last
		}
		tracks = append(tracks, d.track(l.pod, detail, d.podBars(l)))
	}
	return tracks
}

// podBars come in the order of their importance, in case some must be left out.
func (d *pageData) podBars(l *lane) (bars []bar) {
	for _, o := range d.report.Overlaps {
		if o.First.By.Pod == l.pod || o.Second.By.Pod == l.pod {
			bars = append(bars, d.bar(o.From(), o.To(), "overlap", "two leaders", o.First.By.Pod+" and "+o.Second.By.Pod+" both work", o.Cause.Explain()))
		}
	}
	bars = append(bars, d.shardBars(l)...)
	for _, term := range l.terms {
		if term.By.Release.Shards != 0 {
			continue
		}
		tip := []string{l.pod + " works until " + term.Ending()}
		if term.By.Native() {
			tip = append(tip, fmt.Sprint("token ", term.Token))
		}
		bars = append(bars, d.bar(term.From, term.To, "work", "", tip...))
	}
	for _, note := range d.report.Notes {
		if slices.Contains(note.Pods, l.pod) && note.Action != spec.Rollout && note.Action != spec.Rollback {
			bars = append(bars, d.bar(note.At, note.Until, "hit", "", note.Text))
		}
	}
	for _, life := range l.lives {
		tip := []string{l.pod + " runs " + life.Release.String()}
		if life.Exit != "" {
			tip = append(tip, "then it "+life.Exit)
		}
		bars = append(bars, d.bar(life.From, life.To, "standby", "", tip...))
	}
	return bars
}
