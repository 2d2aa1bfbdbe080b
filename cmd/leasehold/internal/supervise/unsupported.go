//go:build !linux && !darwin

package supervise

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

var errUnsupported = errors.New("running a command needs Linux or macOS; on " + runtime.GOOS + " leave it out, and ask /leader on --listen")

// Run fails, as [Find] did.
func (*Command) Run(Term, Options) (Outcome, error) { return Outcome{}, errUnsupported }

// TakeOver does nothing.
func TakeOver() {}

// SurviveOutput does nothing.
func SurviveOutput() {}

func checkReach(string) error { return nil }

// ActAsInit does nothing.
func ActAsInit() error { return nil }

func signalsToCatch() (stop, pass []os.Signal) {
	return []os.Signal{os.Interrupt, syscall.SIGTERM}, nil
}
