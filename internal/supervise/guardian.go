//go:build linux || darwin

package supervise

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// guardianName is the guardian's argv[0].
const guardianName = "leasehold-guardian"

const (
	// longestNap bounds the delay after a suspend, during which timers stand still.
	longestNap = 250 * time.Millisecond
	// pollInterval paces the waits that no event ends.
	pollInterval = 5 * time.Millisecond
)

// TakeOver turns this process into a guardian if it was started as one, and then
// never returns. A program that uses [Command.Run] calls it first thing.
func TakeOver() {
	if len(os.Args) < 3 || os.Args[0] != guardianName {
		return
	}
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	guard(os.NewFile(uintptr(fd), "link"), os.Args[2:])
	os.Exit(0)
}

type guardian struct {
	launch
	reports  *json.Encoder
	terminal terminal
	// pid is that of the command, and of its process group.
	pid int

	status                              int
	exited, terminated, expired, killed bool
	// orphaned is set once the candidate is dead.
	orphaned bool
}

func guard(link *os.File, args []string) {
	// An init system may signal every process. The candidate passes on what is due.
	CatchSignals(func(Signal) {})
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)

	g := guardian{reports: json.NewEncoder(link)}
	decoder := json.NewDecoder(link)
	if decoder.Decode(&g.launch) != nil || !g.start(args) {
		return
	}
	orders := make(chan order)
	go func() {
		defer close(orders)
		for next := (order{}); decoder.Decode(&next) == nil; next = (order{}) {
			orders <- next
		}
	}()

	for g.reap() {
		g.terminal.follow(g.pid)
		nap := g.enforce()
		select {
		case next, alive := <-orders:
			if !alive {
				orders, g.orphaned = nil, true
			}
			g.obey(next)
		case <-children:
		case <-time.After(nap):
		}
	}
	g.terminal.giveBack(g.pid)
	g.report(report{Event: gone, Status: g.status})
}

// report ignores a failure, which means that the candidate is dead.
func (g *guardian) report(r report) { _ = g.reports.Encode(r) }

func (g *guardian) start(args []string) bool {
	if sharedClock() >= g.Deadline {
		g.report(report{Event: expired})
		g.report(report{Event: gone})
		return false
	}
	adoptOrphans()
	g.terminal = openTerminal(g.Group)
	attr := &syscall.SysProcAttr{Setpgid: true, Foreground: g.terminal.isDue(), Ctty: g.terminal.fd}
	// The command inherits the proof file too, in case the guardian is killed.
	pid, err := syscall.ForkExec(g.Path, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	// Not before, or the command would ignore it too.
	signal.Ignore(syscall.SIGTTOU)
	if err != nil {
		if attr.Foreground {
			g.terminal.giveTo(g.Group)
		}
		errno, _ := errors.AsType[syscall.Errno](err)
		g.report(report{Event: failed, Errno: errno})
		return false
	}
	g.pid = pid
	killOnOurDeath(pid)
	g.report(report{Event: started, PID: pid})
	return true
}

func (g *guardian) obey(next order) {
	if next.Deadline != 0 && !g.expired {
		// News of a loss that comes late must not put off the kill.
		if now := sharedClock(); next.Deadline > now {
			g.Deadline = next.Deadline
		} else {
			g.Deadline = min(g.Deadline, next.Deadline)
		}
	}
	switch {
	case next.Signal == 0:
	case next.All:
		g.signalAll(next.Signal)
	case !g.exited:
		_ = syscall.Kill(g.pid, next.Signal)
	}
}

// enforce sends the signals that are due, and says how soon to look again.
func (g *guardian) enforce() time.Duration {
	now := sharedClock()
	expiring := now >= g.Deadline && !g.expired
	if expiring {
		g.expired = true
		g.report(report{Event: expired})
	}
	switch {
	case g.orphaned || now >= g.Deadline+g.Grace:
		// Again and again, for those that fork outside the group meanwhile.
		g.signalAll(syscall.SIGKILL)
		if !g.killed {
			g.killed = true
			g.report(report{Event: killed})
		}
		return pollInterval
	case expiring:
		g.signalAll(syscall.SIGTERM)
	case g.exited && !g.terminated:
		g.signalAll(syscall.SIGTERM)
		g.report(report{Event: leftBehind})
	}

	due := g.Deadline
	if g.expired {
		due += g.Grace
	}
	if g.exited && !adoptsOrphans {
		return min(due-now, pollInterval)
	}
	return min(due-now, longestNap)
}

func (g *guardian) signalAll(s syscall.Signal) {
	g.terminated = g.terminated || s == syscall.SIGTERM
	signalTree(g.pid, s)
	if s != syscall.SIGKILL && s != syscall.SIGCONT {
		signalTree(g.pid, syscall.SIGCONT) // A stopped process can't obey.
	}
}

// reap collects the dead, and reports whether any of the command's processes is left.
func (g *guardian) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return !adoptsOrphans && syscall.Kill(-g.pid, 0) == nil
		case pid == 0:
			return true
		case pid != g.pid:
		case !status.Stopped():
			g.exited, g.status = true, shellStatus(status)
		case status.StopSignal() == syscall.SIGTTIN, status.StopSignal() == syscall.SIGTTOU:
			g.terminal.wanted = true
		case status.StopSignal() == syscall.SIGTSTP && g.terminal.owner() == g.pid:
			g.report(report{Event: suspended})
		}
	}
}
