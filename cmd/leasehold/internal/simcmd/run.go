package simcmd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/sim"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NAME|FILE",
		Short: "Run a scenario, and show who worked when",
		Long: `Run a built-in scenario or a YAML file ("-" is standard input), and show who
worked when. Exit 1 on two leaders, tokens out of order or an election that
doesn't recover.`,
		Example: "  leasehold sim run configmaps-to-leases --html timeline.html",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`name one scenario or file; "leasehold sim list" shows the built-in ones`)
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(sim.Builtins(), cobra.ShellCompDirectiveDefault),
	}
	output := flagtype.AddOutput(cmd)
	seed := cmd.Flags().Uint64("seed", 0, "decides all chance (default: the scenario's, or 1)")
	page := cmd.Flags().String("html", "", "also write the timeline to this `file`")
	trace := cmd.Flags().Bool("trace", false, "write every request and reply to standard error")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := load(cmd, args[0])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("seed") {
			s = s.WithSeed(*seed)
		}
		var result *sim.Result
		if *trace {
			result, err = s.Trace(cmd.Context(), cmd.ErrOrStderr())
		} else {
			result, err = s.Run(cmd.Context())
		}
		if err == nil && *page != "" {
			err = writePage(result, *page, args[0])
		}
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if output.JSON {
			return outcome(result.OK, writeJSON(out, result))
		}
		return outcome(result.OK, result.WriteText(out, min(cmp.Or(terminalWidth(out), 80), 160)))
	}
	return cmd
}

func load(cmd *cobra.Command, name string) (*sim.Scenario, error) {
	if name == "-" {
		return sim.Read("stdin", cmd.InOrStdin())
	}
	return sim.Load(name)
}

func writePage(result *sim.Result, path, source string) error {
	target, targetErr := os.Stat(path)
	if scenario, err := os.Stat(source); err == nil && targetErr == nil && os.SameFile(target, scenario) {
		return fmt.Errorf("--html %s would overwrite the scenario; name another file", path)
	}
	var page bytes.Buffer
	if err := result.WriteHTML(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}

// save writes the scenario into dir under its name, and returns the path.
func save(dir string, s *sim.Scenario) (string, error) {
	path := filepath.Join(dir, s.Name()+".yaml")
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(path, []byte(s.String()), 0o666)); err != nil {
		return "", fmt.Errorf("--out: %w", err)
	}
	return path, nil
}
