//go:build linux || darwin

package supervise

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ActAsInit returns at once unless this is PID 1. Then it runs the program again as
// a child, passes signals to it, reaps every orphan, and exits with its status.
// Reaping within the candidate would steal the exit status of credential plugins.
func ActAsInit() error {
	if os.Getpid() != 1 {
		return nil
	}
	// Caught before the fork, as the kernel drops what PID 1 has no handler for.
	signals := make(chan Signal)
	CatchSignals(func(s Signal) { signals <- s })

	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	child, err := syscall.ForkExec(self, os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("start %s: %w", self, err)
	}
	go func() {
		for s := range signals {
			_ = syscall.Kill(child, s.Signal.(syscall.Signal))
		}
	}()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == child {
			os.Exit(shellStatus(status))
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("wait for the candidate: %w", err)
		}
	}
}
