//go:build linux || darwin

package supervise

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/term"
)

// ownSignals concern this process alone: its children, writes, runtime and job control.
var ownSignals = []syscall.Signal{
	syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG, syscall.SIGPROF,
	syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
}

// signalsToCatch passes on all that it can, as an image may name any as its stop signal.
func signalsToCatch() (stop, pass []os.Signal) {
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		switch {
		case slices.Contains(ownSignals, s):
		case s == syscall.SIGHUP && signal.Ignored(s): // Under nohup. To catch it would undo that for the command.
		case s == syscall.SIGTERM, s == syscall.SIGINT, s == syscall.SIGQUIT,
			// To a daemon SIGHUP means "reload", which must not end a standby.
			s == syscall.SIGHUP && term.IsTerminal(syscall.Stdin):
			stop = append(stop, s)
		default:
			pass = append(pass, s)
		}
	}
	return stop, pass
}

// SurviveOutput keeps a write to the log from killing this process when nobody reads
// it any more, and from stopping it while the command has the terminal.
func SurviveOutput() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTOU)
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
