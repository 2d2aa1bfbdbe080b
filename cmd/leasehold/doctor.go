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

func newDoctor() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor --lock LOCK... [flags]",
		Short: "Find out why an election doesn't work, and how to fix it",
		Long: `Doctor says who leads, or why nobody does. It checks the connection, the credentials,
the namespace, each permission, admission, the latency against the timings, and the
holders: stale ones, locks that disagree, and a live holder on the other Kubernetes
kind of the same name. It changes nothing. Give it the locks and timings that the
candidates of one election run with.

The exit status is 1 if the election can't work or can give two leaders, 2 for bad
input, and otherwise 0.`,
		Example: `  leasehold doctor --lock lease/shop/billing --as system:serviceaccount:shop:billing
  leasehold doctor -n shop --lock configmap/billing --lock lease/billing
  leasehold doctor --lock etcd/billing --endpoints https://etcd-0:2379 --cacert ca.pem --user billing`,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.bind(cmd, 90*time.Second) // It outlasts the 60 s session of etcd's concurrency package.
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
	locks, err := f.open()
	if err != nil {
		return err
	}
	report := doctor.Examine(cmd.Context(), locks, doctor.Options{
		Settings: survey.Settings{Timings: timingsOf(config), Timeout: f.timeout}, Observe: f.observe, Replicas: f.replicas,
		Observing: func() {
			fmt.Fprintf(cmd.ErrOrStderr(), "Watching until it is clear who leads, for %s at most.\n", f.observe)
		},
	})
	if f.output == "json" {
		err = writeJSON(cmd.OutOrStdout(), struct {
			Summary         string           `json:"summary"`
			Findings        []doctor.Finding `json:"findings"`
			ObservedSeconds float64          `json:"observedSeconds"`
		}{report.Summary, report.Findings, report.Observed.Round(time.Millisecond).Seconds()})
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), formatReport(report))
	}
	if err == nil && report.Count(doctor.Fault) > 0 {
		return exit(exitFault)
	}
	return err
}

func formatReport(report doctor.Report) string {
	var text, manifests strings.Builder
	fmt.Fprintln(&text, report.Summary)
	if i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.Level == doctor.Fault }); i >= 0 && report.Findings[i].Text+"." != report.Summary {
		fmt.Fprintf(&text, "First fault: %s\n", report.Findings[i].Text)
	}
	fmt.Fprintln(&text)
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
	if manifests.Len() > 0 {
		// Last and unindented, so that it can be piped to kubectl.
		fmt.Fprintf(&text, "\nThe manifest, for kubectl apply -f:\n%s", &manifests)
	}
	return text.String()
}
