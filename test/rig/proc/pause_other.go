//go:build !unix

package proc

import "errors"

// Pause needs SIGSTOP, which this system lacks.
func (p *Process) Pause() error { return errors.ErrUnsupported }

// Resume needs SIGCONT, which this system lacks.
func (p *Process) Resume() error { return errors.ErrUnsupported }
