//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// atTerminal runs a shell script on a terminal of its own, and returns its keyboard.
func (s *shell) atTerminal(script string) (*process, func(keys string)) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = master.Close() })
	require.NoError(s.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(s.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(s.t, err)
	defer terminal.Close()

	cmd := s.with("RUN=leasehold run "+endless+billing+"--").program("setsid", "--wait", "--ctty", "sh", "-c", script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	p := s.launch(cmd)
	go func() { _, _ = io.Copy(&p.stdout, master) }()
	return p, func(keys string) {
		_, err := master.WriteString(keys)
		require.NoError(s.t, err)
	}
}

const (
	ctrlC  = "\x03"
	ctrlZ  = "\x1a"
	prompt = `sh -c 'echo ready; read x; echo "got $x"'`
)

func TestCommandBorrowsTheTerminal(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`$RUN ` + prompt + `; read y; echo "then $y"`)
	press("one\ntwo\n")
	p.says("(?s)got one.*then two")
}

func TestCommandCanAskForAPasswordWithItsInputPiped(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`echo piped | $RUN sh -c 'read x; read y </dev/tty; echo "got $x $y"'`)
	press("typed\n")
	p.says("got piped typed")
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`$RUN ` + prompt + `; echo "status $?"`)
	p.says("ready")
	press(ctrlC)
	p.says("(?s)released the lock.*status 130")
}

func TestCtrlZAndFg(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`set -m; $RUN ` + prompt + `; echo suspended; read go; fg; echo "status $?"`)
	p.says("ready")
	press(ctrlZ)
	p.says("suspended")
	press("\none\n")
	p.says("(?s)got one.*status 0")
}

func TestCtrlZWithoutJobControlDoesNotHang(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`exec $RUN ` + prompt)
	p.says("ready")
	press(ctrlZ)
	p.says(`\^Z`)
	press("one\n")
	p.says("got one")
	p.exits(0)
}

func TestLogDoesNotStopTheCandidateWhileTheCommandHasTheTerminal(t *testing.T) {
	t.Parallel()
	p, press := newShop(t).atTerminal(`stty tostop; set -m; $RUN ` + prompt + `; echo "status $?"`)
	p.says("ready")
	p.says("started the command")
	press("one\n")
	p.says("(?s)got one.*status 0")
}
