package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/transfer"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/internal/timing"
)

type transferFlags struct {
	locks connect.Flags
	order transfer.Order
}

func newTransfer() *cobra.Command {
	f := transferFlags{order: transfer.Order{Timeout: 5 * time.Second, Wait: 2 * time.Minute}}
	cmd := &cobra.Command{
		Use:   "transfer --lock LOCK... [--to IDENTITY] [flags]",
		Short: "Move leadership to another replica",
		Long: `Transfer asks for the lock to be handed over. Once the successor has shown that it is
there, the holder lets its work finish and releases. If nobody answers, the request is
taken back and the holder notices nothing.

The exit status is 0 if the successor holds the lock, 1 if it doesn't, and 2 for bad input.`,
		Example: `  leasehold transfer --lock lease/shop/billing
  leasehold transfer --lock etcd/billing --endpoints https://etcd-0:2379 --to billing-2`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("transfer takes no arguments; put --lock before each lock, and --to before the successor")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd.Flags().Changed("to")); err != nil {
				return err
			}
			return f.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	bindLocks(cmd, &f.locks)
	cmd.Flags().StringVar(&f.order.To, "to", "", "the `IDENTITY` of the successor (default any other replica)")
	cmd.Flags().Var(flagtype.Duration(&f.order.Timeout), "timeout", "how long to wait for each answer, of a store or of the successor")
	cmd.Flags().Var(flagtype.Duration(&f.order.Wait), "wait", "how long to wait for the holder's work to finish")
	return cmd
}

func (f *transferFlags) check(named bool) error {
	switch {
	case f.order.Timeout == 0 || f.order.Wait == 0:
		return errors.New("--timeout and --wait must be more than zero, or no answer could come in time")
	case !named:
		return nil
	// An unset variable in a script must not send the lock to just anybody.
	case strings.TrimSpace(f.order.To) == "":
		return errors.New("--to is empty; name a replica, or leave the flag out for any other")
	}
	if _, err := (election.Config{Identity: f.order.To}).Resolve(); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	return nil
}

func (f *transferFlags) run(ctx context.Context, out, errOut io.Writer) error {
	locks, err := f.locks.Locks()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	readers := survey.ReachAll(ctx, locks, survey.Settings{Timings: timing.Default, Timeout: f.order.Timeout})
	defer survey.CloseAll(readers)
	if err := f.order.Carry(ctx, readers, out); err != nil {
		fmt.Fprintln(errOut, "leasehold:", printable.Text(err.Error()))
		return exit(exitFault)
	}
	return nil
}
