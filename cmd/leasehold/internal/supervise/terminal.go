//go:build linux || darwin

package supervise

import (
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal lends the controlling terminal to the command, whose process group could
// otherwise not read from it.
type terminal struct {
	// fd is -1 if there is none.
	fd int
	// candidate is the process group that the shell gives it to.
	candidate int
	// wanted is set if it is the command's input, or the command was stopped for lack of it.
	wanted bool
}

func openTerminal(candidate int) terminal {
	fd, err := syscall.Open("/dev/tty", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		fd = -1
	}
	return terminal{fd: fd, candidate: candidate, wanted: term.IsTerminal(syscall.Stdin)}
}

// owner is the foreground process group, or zero.
func (t *terminal) owner() int {
	group, _ := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	return group
}

func (t *terminal) isDue() bool { return t.wanted && t.candidate != 0 && t.owner() == t.candidate }

func (t *terminal) giveTo(group int) { _ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) }

// follow hands the terminal on whenever the shell has given it to the candidate, as fg does.
func (t *terminal) follow(command int) {
	if t.isDue() {
		t.giveTo(command)
		_ = syscall.Kill(-command, syscall.SIGCONT)
	}
}

func (t *terminal) giveBack(command int) {
	if t.owner() == command {
		t.giveTo(t.candidate)
	}
}
