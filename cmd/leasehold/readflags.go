package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
)

// readFlags are what status and doctor share.
type readFlags struct {
	locks                     connect.Flags
	output                    *flagtype.Output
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
	f.output = flagtype.AddOutput(cmd)
	cmd.Flags().Var(flagtype.Duration(&f.timeout), "timeout", "how long to wait for each answer of a store")
	cmd.Flags().Var(flagtype.Duration(&f.observe), "observe", "the longest to watch for a holder's renewal; 0 answers at once")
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

func watchedFor(observed time.Duration) string {
	return fmt.Sprintf("Watched for renewals for %s.", observed.Round(time.Millisecond))
}

func (f *readFlags) announce(cmd *cobra.Command) {
	fmt.Fprintf(cmd.ErrOrStderr(), "Watching until it is clear who leads, for %s at most.\n", f.observe)
}
