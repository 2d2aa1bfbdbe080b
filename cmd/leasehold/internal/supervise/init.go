//go:build linux || darwin

package supervise

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/leasehold/leasehold/internal/proof"
)

// initVariable tells the candidate which descriptor leads to its init.
const initVariable = "LEASEHOLD_INIT_LINK"

// initLink is zero unless our parent is ActAsInit.
var initLink int

// ActAsInit returns at once unless this is PID 1. Then it runs the program again as
// a child, passes signals to it, reaps every orphan, and exits with its status.
// Reaping within the candidate would steal the exit status of credential plugins.
func ActAsInit() error {
	if os.Getpid() != 1 {
		if fd, err := strconv.Atoi(os.Getenv(initVariable)); err == nil && os.Getppid() == 1 {
			initLink = fd
			syscall.CloseOnExec(fd)
			return os.Unsetenv(initVariable)
		}
		return nil
	}
	// Caught before the fork, as the kernel drops what PID 1 has no handler for.
	signals := make(chan Signal)
	CatchSignals(func(s Signal) { signals <- s })

	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return fmt.Errorf("make a link to the candidate: %w", err)
	}
	defer theirs.Close()
	// Never read, so the files that are sent to it stay open until we exit.
	defer ours.Close()
	files := filesWith(theirs)
	env := append(os.Environ(), initVariable+"="+strconv.Itoa(len(files)-1))
	child, err := syscall.ForkExec(self, os.Args, &syscall.ProcAttr{Env: env, Files: files})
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

// offerThroughInit keeps a container's restart instant. When its init exits the kernel
// kills every process, the guardian too, so once the init shares the proof file there
// is no need to wait for the guardian's word.
func offerThroughInit(file *os.File) {
	if initLink == 0 || file == nil {
		return
	}
	// This fails once a few hundred terms have filled the socket. The guardian then offers.
	if syscall.Sendmsg(initLink, []byte{0}, syscall.UnixRights(int(file.Fd())), nil, syscall.MSG_DONTWAIT) == nil {
		offerProof(proof.Held())
	}
}
