package simcmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/sim"
)

type listed struct {
	Name     string        `json:"name"`
	About    string        `json:"about"`
	Scenario *sim.Scenario `json:"scenario"`
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "list [NAME]",
		Short:     "List the built-in scenarios, or print one to start your own from",
		Example:   "  leasehold sim list staged-migration > mine.yaml",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: sim.Builtins(),
	}
	output := flagtype.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names := args
		if len(args) == 0 {
			names = sim.Builtins()
		}
		var all []listed
		for _, name := range names {
			s, err := sim.Load(name)
			if err != nil {
				return err
			}
			all = append(all, listed{name, s.About(), s})
		}
		return emit(cmd, output, all, func(w io.Writer, all []listed) {
			if len(args) > 0 {
				fmt.Fprint(w, all[0].Scenario)
				return
			}
			for _, s := range all {
				fmt.Fprintf(w, "%-21s %s\n", s.Name, s.About)
			}
		})
	}
	return cmd
}
