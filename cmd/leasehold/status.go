package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/internal/timing"
)

type statusFlags struct {
	readFlags
	watch, observeGiven, unhealthy bool
}

func newStatus() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status (--lock LOCK... | -n NAMESPACE | -A) [flags]",
		Short: "Show who holds a lock, and whether it renews",
		Long: `Status shows each lock's holder, token, age and transitions, for client-go's records
too. It watches until the holder renews, or --observe has passed, and warns if the
locks have different holders. For a group of shards it shows the spread. It only reads.

With -A, or -n and no lock, it lists every Lease and ConfigMap election there.

The exit status is 0, or 1 if a store can't be read, and 2 for bad input.`,
		Example: `  leasehold status -A --unhealthy
  leasehold status --lock lease/kube-system/kube-scheduler
  leasehold status -n shop --lock configmap/billing --lock lease/billing --watch
  leasehold status --lock etcd/billing --endpoints https://etcd-0:2379 -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.observeGiven = cmd.Flags().Changed("observe")
			if f.wantsCensus(cmd) {
				return f.runCensus(cmd)
			}
			return f.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f.bind(cmd, 3*time.Second)
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "go on, and print again at each change of holder or of its renewing")
	cmd.Flags().BoolVar(&f.unhealthy, "unhealthy", false, "with -A or -n: only those that doctor has a finding on; it watches as long as doctor does")
	return cmd
}

func (f *statusFlags) run(ctx context.Context, out, errOut io.Writer) error {
	locks, err := f.open()
	if err != nil {
		return err
	}
	settings := survey.Settings{Timings: timing.Default, Timeout: f.timeout}
	readers := survey.ReachAll(ctx, locks, settings)
	defer survey.CloseAll(readers)
	reachable := slices.ContainsFunc(readers, func(r *survey.Reader) bool { return r.Err == nil })
	if f.watch && reachable {
		return f.follow(ctx, readers, out)
	}
	observed := survey.Observe(ctx, readers, f.limit(readers), survey.Undecided)
	spreads := make([]*survey.Spread, len(readers))
	for i, reader := range readers {
		spreads[i] = reader.Spread()
		observed += spreads[i].ObserveSeats(ctx, locks[i], settings, f.limit)
	}
	table := newStatusTable(survey.Snapshots(readers), observed)
	for i, spread := range spreads {
		table.addGroup(readers[i].Lock, spread)
	}
	if f.output.JSON {
		err = writeJSON(out, table)
	} else if reachable {
		err = table.write(out, watchedFor(observed)+table.renewals())
	}
	for _, reader := range readers {
		if reader.Err != nil && err == nil {
			fmt.Fprintf(errOut, "leasehold: can't read %s: %s\n", reader.Lock, printable.Text(reader.Err.Error()))
		}
	}
	if err == nil && slices.ContainsFunc(readers, func(r *survey.Reader) bool { return r.Err != nil }) {
		return exit(exitFault)
	}
	return err
}

// limit stretches the default to the time that etcd may vouch for a dead holder, or no
// holder there would ever be seen to renew. Another library's TTL may be of any length.
func (f *statusFlags) limit(readers []*survey.Reader) time.Duration {
	limit := f.observe
	for _, reader := range readers {
		if reader.Native && reader.Alive && !f.observeGiven {
			limit = max(limit, reader.Patience)
		}
	}
	return limit
}

func (f *statusFlags) follow(ctx context.Context, readers []*survey.Reader, out io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	began := time.Now()
	var shown statusTable
	survey.Follow(ctx, readers, func(snapshots []survey.Snapshot) bool {
		table := newStatusTable(snapshots, time.Since(began))
		if slices.EqualFunc(table.Rows, shown.Rows, sameNews) {
			return true
		}
		for i := range snapshots {
			table.addGroup(snapshots[i].Lock, snapshots[i].Spread())
		}
		if shown = table; f.output.JSON {
			err = writeJSON(out, table)
		} else {
			err = table.write(out, table.errors()+"As of "+table.Time.Format(time.TimeOnly)+"."+table.renewals()+"\n")
		}
		return err == nil
	})
	return err
}
