//go:build linux || darwin

package supervise

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/proof"
)

var errUnsupported error

// Run runs the command until all of its processes are gone. When the term ends
// they get SIGTERM, and SIGKILL after the grace.
func (c *Command) Run(term Term, options Options) (Outcome, error) {
	// If the guardian dies, the command's processes become ours.
	adoptOrphans()
	offerThroughInit(term.ProofFile())
	guardian, link, err := c.startGuardian(options.Env)
	if err != nil {
		return Outcome{}, fmt.Errorf("start the command's guardian: %w", err)
	}
	defer link.Close()
	defer c.unreachable.Store(0)

	done, resume := make(chan struct{}), make(chan struct{}, 1)
	defer close(done)
	// Apart from the reports, so that a guardian that takes no orders is still heard.
	go c.direct(link, term, options, resume, done)
	var processes tree
	outcome, err := c.follow(link, options, resume, &processes)
	if !errors.Is(err, errGuardianDied) {
		_, _ = guardian.Wait() // Its reports have said all.
		return outcome, err
	}

	processes.since = startOf(guardian.Pid)
	_, _ = guardian.Wait() // Only now have its children all been handed to us.
	for nap := pollInterval; processes.killAndReap(); nap = min(2*nap, longestNap) {
		c.warnUnreachable(processes.unreachable, options.Logger)
		time.Sleep(nap)
	}
	return outcome, err
}

var errGuardianDied = errors.New("the command's guardian died, so the command was killed")

func (c *Command) warnUnreachable(pid int, log election.Logger) {
	if pid != 0 && c.unreachable.Swap(int64(pid)) == 0 {
		log.Error("the command can't be stopped, and would run beside the next leader's; the lock won't be released while it runs", "error", c.Check().Error())
	}
}

func (c *Command) startGuardian(env []string) (*os.Process, *os.File, error) {
	self, err := ownProgram()
	if err != nil {
		return nil, nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()

	files := filesWith(theirs)
	args := append([]string{guardianName, strconv.Itoa(len(files) - 1)}, c.args...)
	// In a group of its own it is spared when the candidate's whole job is stopped or killed.
	pid, err := syscall.ForkExec(self, args, &syscall.ProcAttr{Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	guardian, err := os.FindProcess(pid)
	return guardian, ours, err
}

// filesWith returns a child's files, of which link is the last. It goes past those
// that are handed down, as with 3<input. The proof file is one of them.
func filesWith(link *os.File) []uintptr {
	files := []uintptr{0, 1, 2}
	for inherited(len(files)) {
		files = append(files, uintptr(len(files)))
	}
	return append(files, link.Fd())
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	// Non-blocking, so that Close ends a call in progress.
	_ = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "link"), os.NewFile(uintptr(fds[1]), "link"), nil
}

func inherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

// direct keeps the guardian told. A write fails only if it is gone, which follow sees.
func (c *Command) direct(link io.Writer, term Term, options Options, resume, done <-chan struct{}) {
	// The clock is read first, so that a pause in between errs on the early side.
	deadline := func() time.Duration { return sharedClock() + term.Left() }
	orders := json.NewEncoder(link)
	_ = orders.Encode(launch{Path: c.path, Deadline: deadline(), Grace: options.Grace, Group: syscall.Getpgrp(), Claims: proof.Held()})

	ended := term.Context().Done()
	for {
		var next order
		select {
		case <-done:
			return
		case <-ended:
			ended = nil
		case signal := <-options.Signals:
			next.Signal, next.All = signal.Signal.(syscall.Signal), signal.Stop
		case <-resume:
			next.Signal, next.All = syscall.SIGCONT, true
		// Ever more often, so that a renewal confirmed at the last moment still counts.
		case <-time.After(min(max(term.Left()/4, 2*time.Millisecond), longestNap)):
		}
		next.Deadline = deadline()
		_ = orders.Encode(next)
	}
}

func (c *Command) follow(link io.Reader, options Options, resume chan<- struct{}, processes *tree) (Outcome, error) {
	var outcome Outcome
	log, reports := options.Logger, json.NewDecoder(link)
	for {
		var r report
		if reports.Decode(&r) != nil {
			return outcome, errGuardianDied
		}
		switch r.Event {
		case failed:
			return outcome, c.explain(r.Errno)
		case started:
			processes.group = r.PID
			log.Info("started the command", "pid", r.PID)
		case suspended:
			suspendJob()
			select {
			case resume <- struct{}{}:
			default:
			}
		case leftBehind:
			log.Info("the command exited but left processes behind; holding the lock until they obey SIGTERM")
		case expired:
			outcome.Lost = true
			log.Warn("the term is over; stopping the command", "kill_after", options.Grace.String())
		case killed:
			log.Warn("the command outlasted its term; sent SIGKILL")
		case unreachable:
			c.warnUnreachable(r.PID, log)
		case gone:
			outcome.Status = r.Status
			if processes.group != 0 {
				log.Info("the command has ended", "status", r.Status)
			}
			return outcome, nil
		}
	}
}

func (c *Command) explain(errno syscall.Errno) error {
	if errno == syscall.ENOEXEC || errno == syscall.ENOENT {
		return fmt.Errorf("can't start %s: %w; a script must begin with a line such as #!/bin/sh that names an installed interpreter and ends without a carriage return", c.path, errno)
	}
	return fmt.Errorf("can't start %s: %w", c.path, errno)
}

// suspendJob passes Ctrl-Z on to the job that the shell knows, and returns when
// that is continued. Without a shell to do so the kernel ignores it.
func suspendJob() {
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(100 * time.Millisecond) // The stop may reach this thread last.
}
