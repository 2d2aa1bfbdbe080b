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
)

var errUnsupported error

// Run runs the command until all of its processes are gone. When the term ends
// they get SIGTERM, and SIGKILL after the grace.
func (c *Command) Run(term Term, options Options) (Outcome, error) {
	guardian, link, err := c.startGuardian(options.Env, term.ProofFile())
	if err != nil {
		return Outcome{}, fmt.Errorf("start the command's guardian: %w", err)
	}
	defer func() { _, _ = guardian.Wait() }() // Its reports have said all.
	defer link.Close()

	done, resume := make(chan struct{}), make(chan struct{}, 1)
	defer close(done)
	// Apart from the reports, so that a log that blocks delays no order.
	go c.direct(link, term, options, resume, done)
	return c.follow(link, options, resume)
}

func (c *Command) startGuardian(env []string, proof *os.File) (*os.Process, *os.File, error) {
	self, err := ownProgram()
	if err != nil {
		return nil, nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()

	files := []uintptr{0, 1, 2}
	// Files that we inherited, as with 3<input, are the command's, so go past them.
	add := func(file *os.File) int {
		for inherited(len(files)) {
			files = append(files, uintptr(len(files)))
		}
		files = append(files, file.Fd())
		return len(files) - 1
	}
	args := append([]string{guardianName, strconv.Itoa(add(theirs))}, c.args...)
	if proof != nil {
		add(proof)
	}
	// In a group of its own it is spared when the candidate's whole job is stopped or killed.
	pid, err := syscall.ForkExec(self, args, &syscall.ProcAttr{Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	guardian, err := os.FindProcess(pid)
	return guardian, ours, err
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
	_ = orders.Encode(launch{Path: c.path, Deadline: deadline(), Grace: options.Grace, Group: syscall.Getpgrp()})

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

func (c *Command) follow(link io.Reader, options Options, resume chan<- struct{}) (Outcome, error) {
	var outcome Outcome
	var group int
	log, reports := options.Logger, json.NewDecoder(link)
	for {
		var r report
		if reports.Decode(&r) != nil {
			killGroup(group, options.Grace)
			return outcome, errors.New("the command's guardian died, so the command was killed")
		}
		switch r.Event {
		case failed:
			return outcome, c.explain(r.Errno)
		case started:
			group = r.PID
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
		case gone:
			outcome.Status = r.Status
			if group != 0 {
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

// killGroup gives up waiting in the end because zombies count as members, and their
// new parent may never reap them.
func killGroup(group int, patience time.Duration) {
	for end := time.Now().Add(patience); group != 0 && syscall.Kill(-group, syscall.SIGKILL) == nil && time.Now().Before(end); {
		time.Sleep(pollInterval)
	}
}

// suspendJob passes Ctrl-Z on to the job that the shell knows, and returns when
// that is continued. Without a shell to do so the kernel ignores it.
func suspendJob() {
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(100 * time.Millisecond) // The stop may reach this thread last.
}
