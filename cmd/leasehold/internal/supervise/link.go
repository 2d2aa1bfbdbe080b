//go:build linux || darwin

package supervise

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The candidate and its guardian talk in JSON over a socket pair: one launch, then
// orders one way and reports the other. Either knows of the other's death by EOF.

type launch struct {
	Path            string
	Deadline, Grace time.Duration
	// Group is the candidate's process group, which owns the terminal.
	Group int
	// Claims are those whose proof of death the guardian offers.
	Claims []string
}

type order struct {
	// Deadline is the end of the term, on sharedClock, or zero for no news.
	Deadline time.Duration  `json:",omitempty"`
	Signal   syscall.Signal `json:",omitempty"`
	// All sends Signal to every process of the command.
	All bool `json:",omitempty"`
}

type event string

const (
	failed      event = "failed"
	started     event = "started"
	suspended   event = "suspended"
	leftBehind  event = "left behind"
	expired     event = "expired"
	killed      event = "killed"
	unreachable event = "unreachable"
	gone        event = "gone"
)

type report struct {
	Event       event
	PID, Status int
	Errno       syscall.Errno
}

// sharedClock reads the same in both processes, and counts suspend.
func sharedClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(sharedClockID, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}
