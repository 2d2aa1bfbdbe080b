package simcmd

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/sim"
)

type explored struct {
	First   uint64       `json:"first,string"`
	Seeds   int64        `json:"seeds"`
	Failure *sim.Failure `json:"failure"`
	File    string       `json:"file,omitempty"`
}

func exploreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Hunt for bugs in leasehold with random faults",
		Long: `Draw a topology, timings and faults from each seed, and check that leasehold
keeps one leader, keeps tokens in order and recovers. A failure is shrunk to a
small scenario file, and gives exit status 1.`,
		Args: cobra.NoArgs,
	}
	output := flagtype.AddOutput(cmd)
	var e explored
	cmd.Flags().Int64Var(&e.Seeds, "seeds", 10_000, "how many seeds to try")
	cmd.Flags().Uint64Var(&e.First, "seed", 1, "the first seed")
	shards := cmd.Flags().Bool("shards", false, "draw groups of shards, and check each shard and their balance")
	dir := cmd.Flags().String("out", ".", "the `directory` for a failure's scenario")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if e.Seeds < 1 {
			return fmt.Errorf("--seeds (%d) must be 1 or more", e.Seeds)
		}
		// Almost nothing outlives a seed, so at the default the collector would run every few of them.
		defer debug.SetGCPercent(debug.SetGCPercent(800))
		step, done := progress(cmd, e.Seeds, "seeds")
		explore := sim.Explore
		if *shards {
			explore = sim.ExploreShards
		}
		var err error
		e.Failure, err = explore(cmd.Context(), e.First, uint64(e.Seeds), step)
		if done(); err != nil {
			return err
		}
		if e.Failure != nil {
			// The failure is shown in full even if it can't be saved.
			if e.File, err = save(*dir, e.Failure.Scenario); err != nil {
				cmd.PrintErrln(err)
			}
		}
		return outcome(e.Failure == nil, emit(cmd, output, e, writeExplored))
	}
	return cmd
}

func writeExplored(w io.Writer, e explored) {
	f := e.Failure
	if f == nil {
		fmt.Fprintf(w, "No violation in seeds %d to %d.\n", e.First, e.First+uint64(e.Seeds)-1)
		return
	}
	fmt.Fprintf(w, "Seed %d breaks the rule %s. Shrunk:\n\n%s", f.Seed, f.Violation.Rule, indented(f.Scenario.String()))
	if e.File != "" {
		fmt.Fprintf(w, "\nReplay it with: leasehold sim run --trace %s\n", shellWord(e.File))
	}
}
