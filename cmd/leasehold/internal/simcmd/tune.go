package simcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/internal/percent"
	"github.com/leasehold/leasehold/sim"
)

// advice is the outcome for one library.
type advice struct {
	Library string `json:"library"`
	// Shortest is nil if no lease meets the budget.
	Shortest *setting `json:"shortest"`
	Default  *setting `json:"default"`

	experiment sim.Experiment
}

type setting struct {
	sim.Measurement
	Failover sim.Failover `json:"failover"`
}

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune",
		Short: "Find the shortest timings that a store's latency allows",
		Long: `Find the shortest timings at which the work restarts no more often than the
budget allows, for leasehold and for client-go, each without and with a gate.
Under leasehold's gate, the advice is a lease and a maximum. Exit 1 if leasehold
has no such timings.`,
		Example: "  leasehold sim tune --p50 500ms --p99 8s --error-rate 1% --outage 9s",
		Args:    cobra.NoArgs,
	}
	output, flags := flagtype.AddOutput(cmd), cmd.Flags()
	base := sim.Experiment{Profile: sim.Profile{OutageEvery: time.Hour, TailInSpells: true}}
	p := &base.Profile
	flags.Var(flagtype.Duration(&p.P50), "p50", "the median time of a request (default 5ms, with a p99 of 25ms)")
	flags.Var(flagtype.Duration(&p.P99), "p99", "its 99th percentile (default: as --p50)")
	flags.Var((*shareFlag)(&p.Errors), "error-rate", "the requests that fail, as in 1%")
	flags.Var((*shareFlag)(&p.Hangs), "hang-rate", "the requests that are never answered")
	flags.Var(flagtype.Duration(&p.Outage), "outage", "the longest outage to ride out")
	flags.Var(flagtype.Duration(&p.OutageEvery), "outage-every", "the time from one outage to the next")
	flags.Var(flagtype.Duration(&base.Duration), "simulate", "the time to try each setting for (default: long enough for ten losses)")
	flags.BoolVar(&base.BasicVerbs, "basic-verbs", false, "the Role has only get, create and update")
	flags.Uint64Var(&base.Seed, "seed", 1, "decides all chance")
	locks := flags.String("locks", "leases", "leases, configmaps, configmapsleases or etcd")
	budget := flags.Float64("losses", 1, "the budget of restarts a day: lost terms, or under a gate, lost locks")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if strings.Contains(*locks, "@") {
			return errors.New("--locks takes no timings, because tune chooses them; remove the @ and what follows")
		}
		all := contenders(base, strings.TrimSpace(*locks))
		step, done := progress(cmd, int64(2*len(all)), "searches")
		workers, ctx := errgroup.WithContext(cmd.Context())
		for _, a := range all {
			workers.Go(func() error { return a.find(ctx, *budget, step) })
		}
		err := workers.Wait()
		if done(); err != nil {
			return err
		}
		return outcome(slices.ContainsFunc(all, (*advice).suitsLeasehold), emit(cmd, output, all, func(w io.Writer, all []*advice) { writeAdvice(w, all, *budget) }))
	}
	return cmd
}

// contenders puts client-go on a Lease where it has no lock of the same kind.
func contenders(base sim.Experiment, locks string) []*advice {
	ours, plain := base, base
	ours.Release, plain.Release = "leasehold:"+locks, "client-go:leases"
	if locks == "configmaps" || locks == "configmapsleases" {
		plain.Release = "client-go:" + locks
	}
	tuned := plain
	tuned.Tuned = true
	// A gated process restarts only when another takes the lock.
	oursGated, theirsGated := base, tuned
	oursGated.Release, oursGated.Candidates = fmt.Sprintf("leasehold+gate:%s@///%s", locks, base.Profile.AdvisedMaximum()), 3
	theirsGated.Release, theirsGated.Candidates = "client-go+gate:leases", 3
	return []*advice{
		{Library: "leasehold", experiment: ours},
		{Library: "client-go", experiment: plain},
		{Library: "client-go tuned", experiment: tuned},
		{Library: "leasehold gated", experiment: oursGated},
		{Library: "client-go gated", experiment: theirsGated},
	}
}

func (a *advice) suitsLeasehold() bool {
	return a.Shortest != nil && strings.HasPrefix(a.Library, "leasehold")
}

func (a *advice) find(ctx context.Context, budget float64, step func()) error {
	withFailover := func(m sim.Measurement) (*setting, error) {
		e := a.experiment
		e.Release = m.Release
		failover, err := e.Failover(ctx)
		return &setting{m, failover}, err
	}
	shortest, found, err := a.experiment.ShortestLease(ctx, budget)
	if err == nil && found {
		a.Shortest, err = withFailover(shortest)
	}
	if step(); err != nil {
		return err
	}
	defer step()
	usual, err := a.experiment.Measure(ctx)
	if err == nil {
		a.Default, err = withFailover(usual)
	}
	return err
}

func writeAdvice(w io.Writer, all []*advice, budget float64) {
	header := []string{"", "timings", "restarts/day", "led", "failover", "p99", "simulated"}
	shortest, usual := [][]string{header}, [][]string{header}
	for _, a := range all {
		shortest, usual = append(shortest, a.Shortest.row(a.Library)), append(usual, a.Default.row(a.Library))
	}
	fmt.Fprintf(w, "The shortest timings within a budget of %v restarts a day:\n\n", budget)
	writeTable(w, shortest)
	fmt.Fprint(w, "\nThe default timings:\n\n")
	writeTable(w, usual)
	fmt.Fprint(w, `
Timings are LeaseDuration/RenewDeadline/RetryPeriod, and then MaxLeaseDuration.
Failover follows a crash. Besides single slow requests, 1% of the time passes in
spells at the p99 latency. "Tuned" times requests out after half the
RenewDeadline. "Gated" is RunGated, or v0.38's Recovery, tuned: the work restarts
only if another takes the lock. Set no maximum beside client-go up to v0.26.
`)
}

func (s *setting) row(library string) []string {
	if s == nil {
		return []string{library, "none up to 16m", "-", "-", "-", "-", "-"}
	}
	failover := func(t sim.Seconds, beyond bool) string {
		switch {
		case s.Failover.Crashes == 0:
			return "-"
		case beyond:
			return "stuck"
		}
		return time.Duration(t).Round(100 * time.Millisecond).String()
	}
	f := s.Failover
	return []string{
		library, s.Release[strings.LastIndexByte(s.Release, '@')+1:], fmt.Sprintf("%.2f", s.RestartsPerDay), fmt.Sprintf("%.2f%%", 100*s.Led),
		failover(f.P50, 2*f.Stuck >= f.Crashes), failover(f.P99, 100*f.Stuck >= f.Crashes),
		fmt.Sprintf("%.1f days", time.Duration(s.Simulated).Hours()/24),
	}
}

type shareFlag float64

func (f *shareFlag) Type() string   { return "percent" }
func (f *shareFlag) String() string { return fmt.Sprint(float64(*f)) }

func (f *shareFlag) Set(text string) error {
	value, err := percent.ParseShare(text)
	*f = shareFlag(value)
	return err
}
