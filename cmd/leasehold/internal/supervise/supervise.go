// Package supervise runs a command for the length of a term, and no longer.
//
// Three processes take part. The candidate renews the lock. Its child, the
// guardian, starts the command in a process group of its own and is told each new
// end of the term, so it stops the command in time even if the candidate is paused
// or killed. The guardian exits only when all of the command's processes are gone,
// and only then offers proof of death. If it is killed, the candidate adopts them.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/election"
)

// Term is what [Command.Run] needs of an [election.Term].
type Term interface {
	Left() time.Duration
	Context() context.Context
	ProofFile() *os.File
}

// Command is a program that has been found.
type Command struct {
	path string
	args []string
	// unreachable is a process that we may not signal, or zero.
	unreachable atomic.Int64
}

// Options are the settings of one run.
type Options struct {
	// Env is the command's whole environment.
	Env []string
	// Grace is the time from the end of the term to SIGKILL.
	Grace time.Duration
	// Signals are passed on to the command.
	Signals <-chan Signal
	Logger  election.Logger
}

// Signal is a signal for the command.
type Signal struct {
	os.Signal
	// Stop is set if it asks the command to exit. It then goes to all of its
	// processes, and otherwise to the first one only.
	Stop bool
}

// Outcome says how a command ended.
type Outcome struct {
	// Status is the exit status as a shell gives it: 128 + N after signal N.
	Status int
	// Lost is set if the command was stopped because the term was over.
	Lost bool
}

// Find looks up the program that args begin with.
func Find(args []string) (*Command, error) {
	if errUnsupported != nil {
		return nil, errUnsupported
	}
	path, err := exec.LookPath(args[0])
	if notFound, ok := errors.AsType[*exec.Error](err); ok {
		return nil, fmt.Errorf("can't run %q: %w; give the name or path of an executable file, and its arguments as separate words", args[0], notFound.Err)
	}
	if err != nil {
		return nil, err
	}
	return &Command{path: path, args: args}, checkReach(path)
}

const remedy = "give leasehold CAP_KILL, or change user first and start leasehold as that user"

// Check fails from when one of the command's processes is found to be out of reach
// until the command has ended.
func (c *Command) Check() error {
	if pid := c.unreachable.Load(); pid != 0 {
		return fmt.Errorf("process %d of the command has changed user, and leasehold may not signal it; %s", pid, remedy)
	}
	return nil
}
