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

	"github.com/leasehold/leasehold/internal/proof"
)

// guardianName is the guardian's argv[0].
const guardianName = "leasehold-guardian"

const (
	// longestNap bounds the delay after a suspend, during which timers stand still.
	longestNap = 250 * time.Millisecond
	// pollInterval paces the waits that no event ends.
	pollInterval = 5 * time.Millisecond
	// searchInterval paces the search for processes born after the first has exited.
	searchInterval = 100 * time.Millisecond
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
	pid  int
	tree tree

	status                  int
	exited, expired, killed bool
	// searchAt is when to look again for processes that have not had SIGTERM.
	searchAt time.Duration
	// warned is set once a process that is out of reach has been reported.
	warned bool
	// orphaned is set once the candidate is dead.
	orphaned bool
}

func guard(link *os.File, args []string) {
	// An init system may signal every process. The candidate passes on what is due.
	CatchSignals(func(Signal) {})
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// The candidate ignores it, which the command would inherit unless it is caught.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTTOU)

	g := guardian{reports: json.NewEncoder(link)}
	decoder := json.NewDecoder(link)
	if decoder.Decode(&g.launch) != nil {
		return
	}
	if g.start(args) {
		g.watch(decoder, children)
	}
	// Only now is it known that none of the command is left.
	offerProof(g.Claims)
}

func offerProof(claims []string) {
	for _, claim := range claims {
		proof.Offer(claim)
	}
}

// watch returns when all of the command's processes are gone.
func (g *guardian) watch(decoder *json.Decoder, children <-chan os.Signal) {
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
		g.watchReach()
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
	g.pid, g.tree.group = pid, pid
	killOnOurDeath(pid)
	g.report(report{Event: started, PID: pid})
	return true
}

func (g *guardian) obey(next order) {
	if next.Deadline != 0 && !g.expired {
		// News of a loss that comes late must not put off the kill.
		if next.Deadline > sharedClock() || next.Deadline < g.Deadline {
			g.Deadline = next.Deadline
		}
	}
	switch {
	case next.Signal == 0:
	case next.All && next.Signal == syscall.SIGCONT:
		g.tree.signal(next.Signal)
	case next.All:
		g.tree.stop(next.Signal)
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
		g.tree.signal(syscall.SIGKILL)
		if !g.killed && g.tree.unreachable == 0 {
			g.killed = true
			g.report(report{Event: killed})
		}
		if g.warned {
			return longestNap // This may go on for ever.
		}
		return pollInterval
	case expiring:
		g.tree.stop(syscall.SIGTERM)
	// Until the first process exits, a newcomer may be the clean-up of its trap.
	case g.exited && now >= g.searchAt:
		if g.tree.terminated == nil {
			g.report(report{Event: leftBehind})
		}
		g.tree.terminateRest()
		g.searchAt = now + searchInterval
	}

	due := g.Deadline
	if g.expired {
		due += g.Grace
	}
	if g.exited && !adoptsOrphans {
		return min(due-now, pollInterval)
	}
	if g.exited {
		due = min(due, g.searchAt)
	}
	return min(due-now, longestNap)
}

// watchReach tries the first process all along, so that a change of user is known
// before it matters. The others are tried only when they are due a signal.
func (g *guardian) watchReach() {
	if !g.exited {
		g.tree.send(process{identity: identity{pid: g.pid}}, 0)
	}
	if g.tree.unreachable != 0 && !g.warned {
		g.warned = true
		g.report(report{Event: unreachable, PID: g.tree.unreachable})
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
