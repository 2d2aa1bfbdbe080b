//go:build unix

package proc

import "syscall"

// Pause freezes the process, as a stalled virtual machine would be.
func (p *Process) Pause() error { return p.cmd.Process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() error { return p.cmd.Process.Signal(syscall.SIGCONT) }
