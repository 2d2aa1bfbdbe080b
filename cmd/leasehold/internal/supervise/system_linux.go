package supervise

import (
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The guardian has a child for as long as any of the command's descendants lives.
const adoptsOrphans = true

const sharedClockID = unix.CLOCK_BOOTTIME

const noSetuid = unix.ST_NOSUID

// lastSignal is SIGRTMAX.
const lastSignal = 64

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
		armPipe(group, func(command, arg int) { _, _ = unix.FcntlInt(uintptr(fd), command, arg) })
	}
}

// armPipe names the owner last. Older gVisor signals it as soon as O_ASYNC is set,
// because an empty pipe is ready for writing.
func armPipe(group int, fcntl func(command, arg int)) {
	fcntl(unix.F_SETFL, unix.O_ASYNC)
	fcntl(unix.F_SETSIG, int(unix.SIGKILL))
	fcntl(unix.F_SETOWN, -group)
}

// processes lists all that /proc shows.
func processes() []process {
	// The /proc of another PID namespace would name the wrong processes.
	if self, err := procfs.Self(); err != nil || self.PID != os.Getpid() {
		return nil
	}
	all, _ := procfs.AllProcs()
	var list []process
	listed := map[int]bool{}
	for _, entry := range all {
		if p, ok := readProcess(entry.PID); ok {
			list, listed[p.pid] = append(list, p), true
		}
	}
	// One whose parent exited meanwhile has another by now.
	for i, p := range list {
		if !listed[p.parent] {
			if again, ok := readProcess(p.pid); ok {
				list[i] = again
			}
		}
	}
	return list
}

func readProcess(pid int) (process, bool) {
	const forkNoExec = 0x40 // PF_FORKNOEXEC
	entry, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, false
	}
	stat, err := entry.Stat()
	return process{
		identity: identity{pid: pid, start: stat.Starttime, beforeExec: stat.Flags&forkNoExec != 0},
		parent:   stat.PPID, zombie: stat.State == "Z",
	}, err == nil
}

func startOf(pid int) uint64 {
	p, _ := readProcess(pid)
	return p.start
}

func privileges() privilege {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return privilege{}
	}
	has := func(capability int) bool { return sets[0].Effective&(1<<capability) != 0 }
	barred, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	return privilege{signalsAll: has(unix.CAP_KILL), changesUser: has(unix.CAP_SETUID), gainsByExec: barred != 1}
}
