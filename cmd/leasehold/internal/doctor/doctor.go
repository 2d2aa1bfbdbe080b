// Package doctor finds out why an election can't work or could give two leaders.
// It changes nothing in any store.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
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
	// SQL is for psql.
	SQL string `json:"sql,omitempty"`
}

// Options are the settings of an examination.
type Options struct {
	survey.Settings
	// Observe bounds the watch for renewals.
	Observe time.Duration
	// Observing is called before that watch, if there is one.
	Observing func()
	// Replicas says that the lock is for a group of shards with at least so many.
	Replicas int
}

// Report is the findings, lock by lock.
type Report struct {
	// Summary says who leads, or why nobody does.
	Summary  string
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

// exam is the examination of one lock.
type exam struct {
	Options
	connect.Lock
	notes

	reader *survey.Reader
	// namesake reads the other Kubernetes kind of the same name, unless that is examined too.
	namesake *survey.Reader
	// spread is nil unless the lock is a group of shards.
	spread *survey.Spread
}

// Examine checks the locks of one election.
func Examine(ctx context.Context, locks []connect.Lock, options Options) Report {
	exams := survey.Each(locks, func(lock connect.Lock) *exam {
		e := &exam{Options: options, Lock: lock, notes: notes{lock: lock.Name()}}
		switch {
		case lock.Cluster != nil:
			e.examineKube(ctx, locks)
		case lock.Etcd != nil:
			e.examineEtcd(ctx)
		case lock.Postgres != nil:
			e.examinePostgres(ctx)
		default:
			e.examineFile(ctx)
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
	report := Report{Observed: options.observe(ctx, readers, locks)}
	var snapshots []survey.Snapshot
	for i, e := range exams {
		snapshots = append(snapshots, e.reader.Snapshot)
		if slices.Contains(readers, e.reader) {
			e.spread = e.reader.Spread()
			report.Observed += e.spread.ObserveSeats(ctx, e.Lock, e.Settings, func([]*survey.Reader) time.Duration { return e.Observe })
			e.checkHolder(&e.reader.Snapshot, e.spread)
			e.checkAgreement(exams[:i])
		}
		e.checkNamesake()
		report.Findings = append(report.Findings, e.findings...)
	}
	survey.CloseAll(readers)
	report.Summary = summarize(snapshots)
	if len(exams) == 1 && exams[0].spread != nil {
		report.Summary = summarizeSpread(exams[0].spread)
	}
	return report
}

// observe gives a released lock the time of a handover to find a successor, and
// then each holder the time to renew.
func (o Options) observe(ctx context.Context, readers []*survey.Reader, locks []connect.Lock) time.Duration {
	released := func(snapshots []survey.Snapshot) bool {
		return slices.ContainsFunc(snapshots, func(s survey.Snapshot) bool {
			return s.State == driver.Released && slices.ContainsFunc(locks, func(l connect.Lock) bool { return l.Name() == s.Lock })
		})
	}
	if snapshots := survey.Snapshots(readers); o.Observe > 0 && (released(snapshots) || survey.Undecided(snapshots)) {
		o.Observing()
	}
	took := survey.Observe(ctx, readers, min(o.slowestHandover(), o.Observe), released)
	return took + survey.Observe(ctx, readers, max(o.Observe-took, 0), survey.Undecided)
}

// longest is the timings with the lease stretched as far as it goes.
func (o Options) longest() timing.Timings { return o.Timings.Stretched(o.Timings.MaxLeaseDuration) }

// slowestHandover is that to a standby which polls.
func (o Options) slowestHandover() time.Duration { return 2 * o.Timings.RetryPeriod }

// notes are the findings on one lock.
type notes struct {
	lock     string
	findings []Finding
}

func (n *notes) pass(check, format string, args ...any) {
	n.find(OK, check, fmt.Sprintf(format, args...), "")
}

func (n *notes) find(level Level, check, text, fix string) {
	n.findings = append(n.findings, Finding{Lock: n.lock, Check: check, Level: level, Text: text, Fix: fix})
}

func errorText(err error) string { return printable.Text(err.Error()) }
