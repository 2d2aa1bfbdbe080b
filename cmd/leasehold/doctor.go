package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/printable"
)

type doctorFlags struct {
	readFlags
	config   election.Config
	replicas int
}

// verdictTime outlasts the 60 s session of etcd's concurrency package, and most leases.
const verdictTime = 90 * time.Second

func newDoctor() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor (--lock LOCK... | -n NAMESPACE | -A) [flags]",
		Short: "Find out why an election doesn't work, and how to fix it",
		Long: `Doctor says who leads, or why nobody does. It checks the connection, the credentials,
the namespace, each permission, admission, the latency against the timings, and the
holders: stale ones, locks that disagree, and a live holder on the other Kubernetes
kind of the same name. It changes nothing. Give it the locks and timings that the
candidates of one election run with.

With -A, or -n and no lock, it looks at every Lease and ConfigMap election there,
whoever's library it uses: for two leaders, for locks that an upgrade would split, and
for holders that are stale, flap, or hold for life.

The exit status is 1 if an election can't work or can give two leaders, or if some
could not be listed, 2 for bad input, and otherwise 0.`,
		Example: `  leasehold doctor -A
  leasehold doctor --lock lease/shop/billing --as system:serviceaccount:shop:billing
  leasehold doctor -n shop --lock configmap/billing --lock lease/billing
  leasehold doctor --lock etcd/billing --endpoints https://etcd-0:2379 --cacert ca.pem --user billing`,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.bind(cmd, verdictTime)
	cmd.Flags().IntVar(&f.replicas, "replicas", 0, "check the Role for a group of shards with this many replicas (default: those that it has)")
	f.config.BindFlags(cmd.Flags())
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command) error {
	config, err := f.config.Resolve()
	if err != nil {
		return err
	}
	if f.replicas < 0 || f.replicas > group.MaxSeats {
		return fmt.Errorf("--replicas (%d) must be between 0 and %d", f.replicas, group.MaxSeats)
	}
	settings := survey.Settings{Timings: timingsOf(config), Timeout: f.timeout}
	if f.wantsCensus(cmd) {
		return f.runCensus(cmd, settings)
	}
	locks, err := f.open()
	if err != nil {
		return err
	}
	report := doctor.Examine(cmd.Context(), locks, doctor.Options{
		Settings: settings, Observe: f.observe, Replicas: f.replicas, Observing: func() { f.announce(cmd) },
	})
	headline := report.Summary + "\n"
	if i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.Level == doctor.Fault }); i >= 0 && report.Findings[i].Text+"." != report.Summary {
		headline += "First fault: " + report.Findings[i].Text + "\n"
	}
	return f.write(cmd.OutOrStdout(), headline, report)
}

func (f *doctorFlags) write(out io.Writer, headline string, report doctor.Report) (err error) {
	if f.output == "json" {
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
	fmt.Fprintf(&text, "\nFaults: %d. Advice: %d. Watched for renewals for %s.\n",
		report.Count(doctor.Fault), report.Count(doctor.Advice), report.Observed.Round(time.Millisecond))
	if i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.SQL != "" }); i >= 0 {
		fmt.Fprintf(&text, "\nThe SQL, for psql:\n%s", report.Findings[i].SQL)
	}
	if manifests.Len() > 0 {
		// Last and unindented, so that it can be piped to kubectl.
		fmt.Fprintf(&text, "\nThe manifest, for kubectl apply -f:\n%s", &manifests)
	}
	return text.String()
}
