package main

import (
	"errors"
	"fmt"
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

// readFlags are what status and doctor share.
type readFlags struct {
	locks                     connect.Flags
	output                    string
	timeout, observe          time.Duration
	allNamespaces, heartbeats bool
	selector                  string
}

func (f *readFlags) bind(cmd *cobra.Command, observe time.Duration) {
	f.timeout, f.observe = 5*time.Second, observe
	bindLocks(cmd, &f.locks)
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "in place of --lock: every Lease and ConfigMap election in the cluster")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "with -A or -n: only the locks whose labels match this `SELECTOR`, such as app=billing")
	cmd.Flags().BoolVar(&f.heartbeats, "heartbeats", false, "with -A or -n: also the Leases that are heartbeats of nodes and API servers")
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "the `FORMAT`: text or json")
	cmd.Flags().Var(duration{&f.timeout}, "timeout", "how long to wait for each answer of a store")
	cmd.Flags().Var(duration{&f.observe}, "observe", "the longest to watch for a holder's renewal; 0 answers at once")
	complete(cmd, "output", "text", "json")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			// Not repeated, as it may be a password that lost its flag.
			return fmt.Errorf("%s takes no arguments; put --lock before each lock", cmd.Name())
		}
		return nil
	}
}

func (f *readFlags) check() error {
	if f.output = strings.ToLower(strings.TrimSpace(f.output)); f.output != "text" && f.output != "json" {
		return fmt.Errorf("--output %q is unknown; use text or json", f.output)
	}
	if f.timeout == 0 {
		return errors.New("--timeout must be more than zero, or no answer could come in time")
	}
	return nil
}

func (f *readFlags) open() ([]connect.Lock, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	locks, err := f.locks.Locks()
	if !f.locks.HasLocks() {
		err = fmt.Errorf("%w, or -A or -n NAMESPACE for every election there", err)
	}
	return locks, err
}

func (f *readFlags) announce(cmd *cobra.Command) {
	fmt.Fprintf(cmd.ErrOrStderr(), "Watching until it is clear who leads, for %s at most.\n", f.observe)
}
