package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/timing"
)

// Flags that have a meaning only for a census, and only for named locks.
var (
	censusOnly = []string{"all-namespaces", "selector", "heartbeats", "unhealthy"}
	locksOnly  = []string{"lock", "watch", "replicas"}
)

func firstGiven(cmd *cobra.Command, flags []string) string {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return "--" + flags[i]
	}
	return ""
}

// wantsCensus leaves -n its other meaning beside --lock: the namespace of a lock that names none.
func (f *readFlags) wantsCensus(cmd *cobra.Command) bool {
	return firstGiven(cmd, censusOnly) != "" || cmd.Flags().Changed("namespace") && !f.locks.HasLocks()
}

func (f *readFlags) takeCensus(cmd *cobra.Command, options census.Options) (*census.Census, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if other := firstGiven(cmd, locksOnly); other != "" {
		return nil, fmt.Errorf("%s is for the locks of one election, and %s for all that are in a namespace or a cluster; give one or the other",
			other, cmp.Or(firstGiven(cmd, censusOnly), "-n without --lock"))
	}
	if !f.allNamespaces && !cmd.Flags().Changed("namespace") {
		return nil, errors.New("it isn't said where to look; add -A, or -n NAMESPACE")
	}
	var err error
	if options.Selector, err = labels.Parse(f.selector); err != nil {
		return nil, fmt.Errorf("--selector %q: %w; write it as for kubectl, such as app=billing,tier!=test", f.selector, err)
	}
	cluster, err := f.locks.Cluster()
	if err != nil {
		return nil, err
	}
	if !f.allNamespaces {
		if options.Namespace, err = kube.Namespace(cluster.Namespace()); err != nil {
			return nil, err
		}
	}
	options.Heartbeats, options.Observe = f.heartbeats, f.observe
	if options.Thorough {
		options.Observing = func() { f.announce(cmd) }
	}
	return census.Take(cmd.Context(), cluster, options), nil
}

func (f *doctorFlags) runCensus(cmd *cobra.Command, settings survey.Settings) error {
	found, err := f.takeCensus(cmd, census.Options{Settings: settings, Thorough: true})
	if err != nil {
		return err
	}
	report := doctor.Review(found)
	if err = f.write(cmd.OutOrStdout(), report.Summary+"\n", report); err == nil && len(found.Gaps) > 0 {
		return exit(exitFault)
	}
	return err
}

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
	if f.output == "json" {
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
