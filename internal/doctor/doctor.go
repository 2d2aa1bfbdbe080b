// Package doctor finds out why an election can't work or could give two leaders.
// It changes nothing in any store.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leasehold/leasehold/internal/connect"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/timing"
)

// Level is how much a finding matters.
type Level string

const (
	// OK is a check that passed.
	OK Level = "ok"
	// Advice is something that works but could be better, or could not be checked.
	Advice Level = "advice"
	// Fault means that the election can't work or can give two leaders.
	Fault Level = "fault"
)

// Finding is the result of one check. Its text is fit for a terminal.
type Finding struct {
	Lock  string `json:"lock"`
	Check string `json:"check"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
	// Fix is set unless Level is OK.
	Fix string `json:"fix,omitempty"`
	// Manifest is YAML for kubectl apply.
	Manifest string `json:"manifest,omitempty"`
}

// Options are the settings of an examination.
type Options struct {
	// Timings are those that the candidates run with.
	Timings timing.Timings
	// Timeout bounds each request, and Observe the watch for renewals.
	Timeout, Observe time.Duration
	// Observing is called before that watch, if there is one.
	Observing func()
}

// Report is the findings, member by member.
type Report struct {
	Findings []Finding
	// Observed is the time spent watching for renewals.
	Observed time.Duration
}

// Count is the number of findings at a level.
func (r Report) Count(level Level) int {
	n := 0
	for _, finding := range r.Findings {
		if finding.Level == level {
			n++
		}
	}
	return n
}

// exam is the examination of one member.
type exam struct {
	Options
	connect.Member
	findings []Finding

	reader *survey.Reader
	// namesake reads the other Kubernetes kind of the same name, unless that is a member.
	namesake *survey.Reader
}

// Examine checks the members of one lock.
func Examine(ctx context.Context, members []connect.Member, options Options) Report {
	exams := each(members, func(member connect.Member) *exam {
		e := &exam{Options: options, Member: member}
		if member.Cluster != nil {
			e.examineKube(ctx, members)
		} else {
			e.examineEtcd(ctx)
		}
		return e
	})

	var readers []*survey.Reader
	for _, e := range exams {
		for _, reader := range []*survey.Reader{e.reader, e.namesake} {
			if reader != nil && reader.Err == nil {
				readers = append(readers, reader)
			} else if reader != nil {
				reader.Close()
			}
		}
	}
	if options.Observe > 0 && survey.Undecided(survey.Sights(readers)) {
		options.Observing()
	}
	report := Report{Observed: survey.Observe(ctx, readers, options.Observe)}
	now := time.Now()
	for i, e := range exams {
		if slices.Contains(readers, e.reader) {
			e.checkHolder(now)
			e.checkAgreement(exams[:i], now)
		}
		e.checkNamesake(now)
		report.Findings = append(report.Findings, e.findings...)
	}
	for _, reader := range readers {
		reader.Close()
	}
	return report
}

func (e *exam) pass(check, format string, args ...any) {
	e.find(OK, check, fmt.Sprintf(format, args...), "")
}

func (e *exam) find(level Level, check, text, fix string) {
	e.findings = append(e.findings, Finding{Lock: e.Name(), Check: check, Level: level, Text: text, Fix: fix})
}

func errorText(err error) string { return printable.Text(err.Error()) }

// each calls do for all items at once, so that they share their round trip.
func each[Item, Result any](items []Item, do func(Item) Result) []Result {
	results := make([]Result, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = do(item) })
	}
	running.Wait()
	return results
}
