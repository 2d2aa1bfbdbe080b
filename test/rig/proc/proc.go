// Package proc runs the child processes of tests, the demo and the benchmarks.
// They can be paused and killed, and on Linux they never outlive their parent.
package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a started command.
type Process struct {
	cmd *exec.Cmd
	// life ends once err is set.
	life context.Context
	err  error
}

// Start starts cmd and reaps it in the background.
func Start(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	life, end := context.WithCancel(context.Background())
	p := &Process{cmd: cmd, life: life}
	started := make(chan error)
	go func() {
		// The kernel takes the starting thread for the parent, so keep that thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer end()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.life.Done() }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool { return p.life.Err() != nil }

// Wait waits for the process to exit and returns what [exec.Cmd.Wait] did.
func (p *Process) Wait() error {
	<-p.Done()
	return p.err
}

// Kill ends the process at once and waits for it. It may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process is gone already
	<-p.Done()
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() error { return p.cmd.Process.Signal(syscall.SIGTERM) }

// Signal does not wait either.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop asks the process to exit, kills it after grace, and waits for it.
func (p *Process) Stop(grace time.Duration) {
	if p.Terminate() == nil {
		_ = p.Resume() // a paused process could not act on the signal
		Sleep(p.life, grace)
	}
	p.Kill()
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
