package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/machine/group"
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
kind of the same name. On PostgreSQL it checks the tables and their durability, and
for a file its directory. It changes no lock. Give it the locks and timings that the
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
