//go:build linux || darwin

package supervise

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func signalsToCatch() (stop, pass []os.Signal) {
	stop = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT}
	pass = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
	switch {
	case signal.Ignored(syscall.SIGHUP): // Under nohup. To catch it would undo that for the command.
	case term.IsTerminal(syscall.Stdin):
		stop = append(stop, syscall.SIGHUP)
	default: // To a daemon it means "reload", which must not end a standby.
		pass = append(pass, syscall.SIGHUP)
	}
	return stop, pass
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
