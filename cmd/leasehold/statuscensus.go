package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/timing"
)

func (f *statusFlags) runCensus(cmd *cobra.Command) error {
	if f.unhealthy && !f.observeGiven {
		f.observe = verdictTime
	}
	found, err := f.takeCensus(cmd, census.Options{Settings: survey.Settings{Timings: timing.Default, Timeout: f.timeout}, Thorough: f.unhealthy})
	if err != nil {
		return err
	}
	table := emptyStatusTable(found.Observed)
	table.Missing = found.Gaps
	for _, e := range found.Elections {
		var checks []string
		for _, finding := range doctor.Problems(e) {
			// Many a healthy holder renews less often than a plain status watches.
			if finding.Check != doctor.UnseenCheck || f.unhealthy {
				checks = append(checks, finding.Check)
			}
		}
		if len(checks) > 0 || !f.unhealthy {
			row := newStatusRow(&e.Snapshot)
			row.Problems = strings.Join(slices.Compact(checks), ",")
			table.Rows = append(table.Rows, row)
			table.addGroup(e.Lock, e.Spread)
		}
	}
	if f.output.JSON {
		err = writeJSON(cmd.OutOrStdout(), table)
	} else {
		err = table.writeCensus(cmd.OutOrStdout(), found)
	}
	for _, gap := range found.Gaps {
		fmt.Fprintf(cmd.ErrOrStderr(), "leasehold: %s; %s\n", gap.Text, gap.Fix)
	}
	if err == nil && len(found.Gaps) > 0 {
		return exit(exitFault)
	}
	return err
}

// writeCensus gives each election one line, a group of shards too.
func (t statusTable) writeCensus(out io.Writer, found *census.Census) error {
	groups := map[string]string{}
	for _, g := range t.Groups {
		if g.Error == "" {
			groups[g.Lock] = fmt.Sprintf("(replicas: %d, shards: %d)", len(g.Replicas), g.Count)
		}
	}
	t.Rows = slices.Clone(t.Rows)
	for i, row := range t.Rows {
		t.Rows[i].Holder = cmp.Or(groups[row.Lock], row.Holder)
	}
	columns := append(slices.DeleteFunc(t.columns(), func(c statusColumn) bool { return c.title == "TOKEN" }),
		statusColumn{"RENEWED", false, func(r statusRow) string { return t.since(cmp.Or(r.LastRenewal, r.Renewed)) }},
		statusColumn{"PROBLEMS", true, func(r statusRow) string { return r.Problems }})
	if len(t.Rows) > 0 {
		if err := t.writeRows(out, columns); err != nil {
			return err
		}
	}
	footer := found.Count()
	if len(t.Rows) < len(found.Elections) {
		footer += fmt.Sprintf(" Healthy, and not shown: %d.", len(found.Elections)-len(t.Rows))
	}
	_, err := fmt.Fprintln(out, footer, watchedFor(found.Observed))
	return err
}
