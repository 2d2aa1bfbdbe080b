package main

import (
	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/timing"
)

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
