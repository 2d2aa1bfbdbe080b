package supervise

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The guardian has a child for as long as any of the command's descendants lives.
const adoptsOrphans = true

const sharedClockID = unix.CLOCK_BOOTTIME

// ownProgram names this very program, even after its file was replaced by an upgrade.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOnOurDeath has the kernel kill a process group when this process ends, which
// Pdeathsig would do for one child only. Whichever end of the pipe is closed first
// signals the owner of the other. It is the last resort for when the candidate and
// the guardian are killed together, so the command runs without it if need be.
func killOnOurDeath(group int) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return
	}
	for _, fd := range ends {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETOWN, -group)
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_ASYNC)
	}
}

// signalTree signals a group, and the descendants of this process that have left it,
// as timeout and setsid do.
func signalTree(group int, s syscall.Signal) {
	_ = syscall.Kill(-group, s)

	// The /proc of another PID namespace would name the wrong processes.
	if self, err := procfs.Self(); err != nil || self.PID != os.Getpid() {
		return
	}
	all, _ := procfs.AllProcs()
	children := map[int][]procfs.ProcStat{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		stat := queue[0]
		if stat.PGRP != group {
			_ = syscall.Kill(stat.PID, s)
		}
		queue = append(queue, children[stat.PID]...)
	}
}
