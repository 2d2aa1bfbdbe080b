package simcmd

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/sim"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan RELEASE...",
		Short: "Judge every upgrade, skip and rollback between releases",
		Long: `Judge every upgrade, skip and rollback between releases, given in the order in
which they ship. Exit 1 if any of these moves can give two leaders.

RELEASE is IMPL[+gate|+shards=N]:LOCKS[@15s/10s/2s[/MAX]].
IMPL is leasehold, client-go, client-go-v0.N or controller-runtime-v0.N, which
may leave out LOCKS. +gate means RunGated, or client-go's Recovery and WriteGate.
IMPL may also be concurrency, on etcd, whose LeaseDuration is its session's TTL.
+shards=N is a group of N shards, on leasehold and one store.
MAX is the most that leasehold's lease may stretch to, as in @5s///2m.
LOCKS is configmaps, leases, configmapsleases, etcd, or locks such as
lease/NAMESPACE/NAME joined by +.`,
		Example: "  leasehold sim plan client-go:configmaps leasehold:configmapsleases leasehold:leases",
	}
	output := flagtype.AddOutput(cmd)
	var options sim.PlanOptions
	cmd.Flags().BoolVar(&options.ReleaseOnCancel, "release-on-cancel", false, "the releases on client-go set ReleaseOnCancel")
	dir := cmd.Flags().String("out", "", "save every example as a scenario file in this `directory`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		m, err := sim.Plan(cmd.Context(), args, options)
		if err == nil && *dir != "" {
			err = saveExamples(*dir, m)
		}
		if err != nil {
			return err
		}
		return outcome(m.Safe, emit(cmd, output, m, writePlan))
	}
	return cmd
}

func saveExamples(dir string, m *sim.Migration) error {
	for _, move := range m.Moves {
		examples := slices.Clone(move.Flaws)
		if move.Unsafe != nil {
			examples = append(examples, *move.Unsafe)
		}
		for _, example := range examples {
			if _, err := save(dir, example.Scenario); err != nil {
				return err
			}
		}
	}
	return nil
}

func writePlan(w io.Writer, m *sim.Migration) {
	for i, release := range m.Releases {
		fmt.Fprintf(w, "%2d  %s\n", i+1, release)
	}
	writeMatrix(w, m)
	unsafe := 0
	for _, move := range m.Moves {
		if move.Unsafe != nil {
			unsafe++
			fmt.Fprintf(w, "\n%d to %d (%s) gives two leaders.\n%s\n\n%s", move.From+1, move.To+1, move.Kind,
				move.Unsafe.Explanation, indented(move.Unsafe.Scenario.String()))
		} else if move.Step != "" {
			fmt.Fprintf(w, "\n%d to %d (%s) needs a step by hand.\n%s\n", move.From+1, move.To+1, move.Kind, move.Step)
		}
	}
	writeFlaws(w, m)
	if m.Safe {
		fmt.Fprint(w, "\nSAFE: no move gives two leaders.\n")
	} else {
		fmt.Fprintf(w, "\nUNSAFE: %d of %d moves give two leaders.\n", unsafe, len(m.Moves))
		fmt.Fprint(w, "To replay an example, paste it into \"leasehold sim run -\", or save all with --out.\n")
	}
	if len(m.Sequence) == 0 {
		fmt.Fprint(w, "No safe sequence was found.\n")
		return
	}
	fmt.Fprint(w, "A safe sequence, if each rollout finishes before the next begins:\n")
	for _, release := range m.Sequence {
		if !slices.Contains(m.Releases, release) {
			release += "  (a release to add)"
		}
		fmt.Fprintf(w, "    %s\n", release)
	}
}

func writeMatrix(w io.Writer, m *sim.Migration) {
	rows := make([][]string, len(m.Releases)+1)
	rows[0] = []string{""}
	for i := range m.Releases {
		rows[0] = append(rows[0], fmt.Sprint("to ", i+1))
		rows[i+1] = append([]string{fmt.Sprint("from ", i+1)}, slices.Repeat([]string{"-"}, len(m.Releases))...)
	}
	for _, move := range m.Moves {
		if rows[move.From+1][move.To+1] = "safe"; move.Unsafe != nil {
			rows[move.From+1][move.To+1] = "UNSAFE"
		}
	}
	fmt.Fprintln(w)
	writeTable(w, rows)
}

func writeFlaws(w io.Writer, m *sim.Migration) {
	var order []string
	moves := map[string][]string{}
	for _, move := range m.Moves {
		for _, flaw := range move.Flaws {
			if moves[flaw.Explanation] == nil {
				order = append(order, flaw.Explanation)
			}
			moves[flaw.Explanation] = append(moves[flaw.Explanation], fmt.Sprintf("%d to %d", move.From+1, move.To+1))
		}
	}
	if len(order) > 0 {
		fmt.Fprint(w, "\nTwo leaders from the other library's own flaws, which don't decide the verdict:\n")
	}
	for _, flaw := range order {
		fmt.Fprintf(w, "  - %s\n    Seen in %s.\n", flaw, strings.Join(moves[flaw], ", "))
	}
}

func writeTable(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // It writes to memory.
}
