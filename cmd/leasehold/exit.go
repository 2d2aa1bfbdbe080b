package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/internal/printable"
)

const (
	exitFault    = 1
	exitBadInput = 2

	// run passes on its command's status, so it keeps its own out of the usual range.
	exitLost      = 75
	exitGaveUp    = 124
	exitRunFailed = 125
)

// exit ends the program with a status and no further message.
type exit int

func (exit) Error() string   { return "" }
func (e exit) ExitCode() int { return int(e) }

type exitCoder interface {
	error
	ExitCode() int
}

func isRun(cmd *cobra.Command) bool { return cmd.Name() == "run" && cmd.Parent() == cmd.Root() }

// exitStatus prints the result of a command.
func exitStatus(cmd *cobra.Command, err error) int {
	if stderr, queued := cmd.ErrOrStderr().(*queuedWriter); queued {
		defer stderr.queue.Flush()
	}
	if err == nil {
		return 0
	}
	if text := strings.TrimSpace(err.Error()); text != "" {
		lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
		for i, line := range lines {
			lines[i] = printable.Text(line)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "leasehold:", strings.Join(lines, "\n"))
	}
	if coder, ok := errors.AsType[exitCoder](err); ok {
		return coder.ExitCode()
	}
	if isRun(cmd) {
		return exitRunFailed
	}
	return exitBadInput
}
