// Package simcmd is the command "leasehold sim".
package simcmd

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
)

// New returns the command. Its errors are bad input, unless they have an ExitCode.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Try elections and rollouts on a virtual clock, without a cluster",
		Long: `Try elections and rollouts on a virtual clock, without a cluster.

Exit status: 0 fine, 1 a fault was found, 2 bad input.`,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
			}
			return fmt.Errorf("unknown command %q; use list, run, plan, tune or explore", args[0])
		},
	}
	cmd.AddCommand(listCommand(), runCommand(), planCommand(), tuneCommand(), exploreCommand())
	return cmd
}

// faultFound has no text, because the output has said it all.
type faultFound struct{}

func (faultFound) Error() string { return "" }
func (faultFound) ExitCode() int { return 1 }

// outcome is the command's error, given that of writing its output.
func outcome(fine bool, err error) error {
	if err == nil && !fine {
		return faultFound{}
	}
	return err
}

// emit writes value as JSON, or else what text makes of it.
func emit[T any](cmd *cobra.Command, output *flagtype.Output, value T, text func(io.Writer, T)) error {
	if output.JSON {
		return writeJSON(cmd.OutOrStdout(), value)
	}
	var page strings.Builder
	text(&page, value)
	_, err := io.WriteString(cmd.OutOrStdout(), page.String())
	return err
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func indented(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ") + "\n"
}

// terminalWidth is zero if w is no terminal.
func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			return columns
		}
	}
	return 0
}

// progress draws a bar if standard error is a terminal.
func progress(cmd *cobra.Command, total int64, unit string) (step, done func()) {
	if terminalWidth(cmd.ErrOrStderr()) == 0 {
		return func() {}, func() {}
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription(unit), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(25), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true))
	// A bar that can't be drawn is no reason to stop.
	return func() { _ = bar.Add(1) }, func() { _ = bar.Clear() }
}

var plainWord = regexp.MustCompile(`^[\w./][\w./-]*$`)

// shellWord quotes a path for a command that people will paste.
func shellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
