package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/timing"
)

// duration is a flag that is read like the timings.
type duration struct{ value *time.Duration }

func (d duration) Type() string { return "duration" }

func (d duration) String() string {
	if *d.value == 0 {
		return "0"
	}
	return d.value.String()
}

func (d duration) Set(text string) (err error) {
	if strings.TrimSpace(text) != "" {
		*d.value, err = timing.ParseDuration(text)
	}
	return err
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that doesn't exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func bindLocks(cmd *cobra.Command, locks *connect.Flags) {
	cmd.Flags().SortFlags = false
	locks.Bind(cmd.Flags())
	_ = cmd.RegisterFlagCompletionFunc("lock", cobra.FixedCompletions([]string{"lease/", "configmap/", "etcd/", "postgres/", "file/"},
		cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
}

func timingsOf(c election.Config) timing.Timings {
	return timing.Timings{LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod, MaxLeaseDuration: c.MaxLeaseDuration}
}
