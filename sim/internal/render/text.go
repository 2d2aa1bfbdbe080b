package render

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

const (
	mostTextLanes = 12
	mostTextNotes = 9
	widestLabel   = 24
	leastColumns  = 40
)

// page is text that is being fitted to a terminal.
type page struct {
	bytes.Buffer
	*judge.Report
	columns, label int
	// tallest is the number of shards that fills a cell.
	tallest float64
}

// Text writes the verdict, the timeline and the stories in so many columns.
func Text(r *judge.Report, name string, columns int) []byte {
	p := &page{Report: r, columns: max(columns, leastColumns)}
	p.wrap("", fmt.Sprintf("%s (seed %d)", name, r.Scenario.Seed))
	if r.Scenario.About != "" {
		p.wrap("", r.Scenario.About)
	}
	p.WriteString("\n")
	p.wrap("", Verdict(r))
	for _, job := range r.Jobs {
		p.wrap("", totals(r, job))
	}
	p.WriteString("\n")
	p.timeline()
	p.notes()
	told, untold := stories(r)
	for _, s := range told {
		p.WriteString("\n")
		p.wrap("", s.Title+":")
		for _, step := range s.Steps {
			p.wrap(fmt.Sprintf("%10s  ", judge.Stamp(step.At)), step.Text)
		}
		p.wrap("", s.Cause)
	}
	if untold > 0 {
		p.wrap("", "And "+count(untold, "more overlap")+" of the same kind.")
	}
	return p.Bytes()
}

// row is a lane's cells.
type row []rune

func (p *page) newRow() row { return row(strings.Repeat(" ", p.columns-p.label-1)) }

func (p *page) cell(r row, t time.Duration) int {
	return min(int(float64(t)/float64(max(p.End, 1))*float64(len(r))), len(r)-1)
}

// paint fills at least one cell, so that nothing is too short to show.
func (p *page) paint(r row, from, to time.Duration, mark rune) {
	for i := p.cell(r, from); i <= p.cell(r, max(to-1, from)); i++ {
		r[i] = mark
	}
}

func (p *page) writeRow(label string, r row) {
	// Pods differ at the ends of their names.
	for name := []rune(label); columnsOf(label) > p.label; label = "…" + string(name) {
		name = name[1:]
	}
	p.WriteString(strings.TrimRight(label+strings.Repeat(" ", p.label+1-columnsOf(label))+string(r), " ") + "\n")
}

func (p *page) timeline() {
	shown, omitted := lanes(p.Report, mostTextLanes)
	p.label = len("events")
	for _, l := range shown {
		p.label = min(max(p.label, columnsOf(l.pod)), widestLabel, p.columns/3)
	}
	axis := p.newRow()
	for _, t := range ticks(p.End, len(axis)/9) {
		if label, at := row("|"+spec.FormatDuration(t)), p.cell(axis, t); at+len(label) <= len(axis) {
			copy(axis[at:], label)
		}
	}
	p.writeRow("", axis)
	for _, l := range shown {
		p.tallest = max(p.tallest, slices.Max(load(l.shards, p.End, len(axis))))
	}
	for _, l := range shown {
		p.writeRow(l.pod, p.laneRow(l))
	}
	p.idleRows()
	if len(p.Notes) > 0 {
		marks := p.newRow()
		for i := len(p.Notes) - 1; i >= 0; i-- {
			marks[p.cell(marks, p.Notes[i].At)] = noteMark(i)
		}
		p.writeRow("events", marks)
	}
	legend := "# works  X two work  ! term lost  . stands by"
	if p.tallest > 0 {
		legend = fmt.Sprintf("▁ to █ up to %.0f shards  ", p.tallest) + legend
	}
	if omitted > 0 {
		legend += fmt.Sprintf("   (%s not shown)", count(omitted, "pod"))
	}
	if indent := strings.Repeat(" ", p.label+1); len(indent+legend) <= p.columns {
		p.WriteString(indent + legend + "\n")
	} else {
		p.wrap("", legend)
	}
}

func (p *page) laneRow(l *lane) row {
	r := p.newRow()
	for _, life := range l.lives {
		p.paint(r, life.From, life.To, '.')
	}
	for _, term := range l.terms {
		if term.By.Release.Shards == 0 {
			p.paint(r, term.From, term.To, '#')
		}
	}
	r.bars(load(l.shards, p.End, len(r)), p.tallest)
	for _, term := range l.terms {
		if term.Lost {
			r[p.cell(r, term.To)] = '!'
		}
	}
	for _, o := range p.Overlaps {
		if o.First.By.Pod == l.pod || o.Second.By.Pod == l.pod {
			p.paint(r, o.From(), o.To(), 'X')
		}
	}
	return r
}

func noteMark(i int) rune {
	if i < mostTextNotes {
		return rune('1' + i)
	}
	return '*'
}

func (p *page) notes() {
	if len(p.Notes) > 0 {
		p.WriteString("\n")
	}
	for i, note := range p.Notes[:min(len(p.Notes), mostTextNotes)] {
		p.wrap(fmt.Sprintf("%c %8s  ", noteMark(i), judge.Stamp(note.At)), note.Text)
	}
	if more := len(p.Notes) - mostTextNotes; more > 0 {
		p.wrap("* ", count(more, "more event"))
	}
}

// wrap breaks text between words, and lines it up after the prefix.
func (p *page) wrap(prefix, text string) {
	line, empty := prefix, true
	for word := range strings.FieldsSeq(text) {
		if !empty && columnsOf(line)+1+columnsOf(word) > p.columns {
			p.WriteString(line + "\n")
			line, empty = strings.Repeat(" ", len(prefix)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.WriteString(line + "\n")
}

func columnsOf(text string) (columns int) {
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns += 2
		} else if !unicode.Is(unicode.Mn, r) {
			columns++
		}
	}
	return columns
}
