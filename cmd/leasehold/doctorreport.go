package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/internal/printable"
)

func (f *doctorFlags) write(out io.Writer, headline string, report doctor.Report) (err error) {
	if f.output.JSON {
		err = writeJSON(out, struct {
			Summary         string           `json:"summary"`
			Findings        []doctor.Finding `json:"findings"`
			ObservedSeconds float64          `json:"observedSeconds"`
		}{report.Summary, report.Findings, report.Observed.Round(time.Millisecond).Seconds()})
	} else {
		_, err = io.WriteString(out, headline+formatFindings(report))
	}
	if err == nil && report.Count(doctor.Fault) > 0 {
		return exit(exitFault)
	}
	return err
}

func formatFindings(report doctor.Report) string {
	var text, manifests strings.Builder
	if len(report.Findings) > 0 {
		fmt.Fprintln(&text)
	}
	lock := ""
	for _, finding := range report.Findings {
		if finding.Lock != lock {
			lock = finding.Lock
			fmt.Fprintln(&text, printable.Text(lock))
		}
		level := string(finding.Level)
		if finding.Level == doctor.Fault {
			level = strings.ToUpper(level)
		}
		fmt.Fprintf(&text, "  %-7s %-12s %s\n", level, finding.Check, finding.Text)
		if finding.Fix != "" {
			fmt.Fprintf(&text, "  %-7s %-12s fix: %s\n", "", "", finding.Fix)
		}
		if finding.Manifest != "" {
			fmt.Fprintf(&manifests, "---\n%s", finding.Manifest)
		}
	}
	fmt.Fprintf(&text, "\nFaults: %d. Advice: %d. %s\n", report.Count(doctor.Fault), report.Count(doctor.Advice), watchedFor(report.Observed))
	if i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.SQL != "" }); i >= 0 {
		fmt.Fprintf(&text, "\nThe SQL, for psql:\n%s", report.Findings[i].SQL)
	}
	if manifests.Len() > 0 {
		// Last and unindented, so that it can be piped to kubectl.
		fmt.Fprintf(&text, "\nThe manifest, for kubectl apply -f:\n%s", &manifests)
	}
	return text.String()
}
