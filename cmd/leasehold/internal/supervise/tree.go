//go:build linux || darwin

package supervise

import (
	"errors"
	"os"
	"syscall"
)

// identity tells a process from a later one with its pid, and from what it was
// before exec, when a signal may have gone to a handler copied from its parent.
type identity struct {
	pid        int
	start      uint64
	beforeExec bool
}

type process struct {
	identity
	parent int
	zombie bool
}

// tree is the command's processes: its group, and the descendants of this process
// that have left it, as timeout and setsid do.
type tree struct {
	// group is zero if it isn't known.
	group int
	// since leaves out the children that this process had before.
	since uint64
	// terminated has those that have had SIGTERM, and is nil until the group has.
	terminated map[identity]bool
	// unreachable is the first process that we were not allowed to signal.
	unreachable int
}

func (t *tree) descendants() []process {
	children := map[int][]process{}
	for _, p := range processes() {
		if p.parent != os.Getpid() || p.start >= t.since {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// signal reaches all that are alive, and returns those that it could list.
func (t *tree) signal(s syscall.Signal) []process {
	// Listed first, so that what a handler starts is spared.
	alive := t.descendants()
	if t.group != 0 {
		_ = syscall.Kill(-t.group, s)
	}
	for _, p := range alive {
		// Asked only now, as it may have left since it was listed.
		if group, _ := syscall.Getpgid(p.pid); group != t.group {
			t.send(p, s)
		} else {
			t.send(p, 0) // A group's signal succeeds if it reaches any.
		}
	}
	if s == syscall.SIGTERM {
		t.terminated = map[identity]bool{}
		for _, p := range alive {
			t.terminated[p.identity] = true
		}
	}
	return alive
}

// stop is signal for one that must be acted on, which a stopped process can't.
func (t *tree) stop(s syscall.Signal) {
	t.signal(s)
	t.signal(syscall.SIGCONT)
}

// terminateRest sends SIGTERM to those that have not had it.
func (t *tree) terminateRest() {
	if t.terminated == nil {
		t.stop(syscall.SIGTERM)
		return
	}
	terminated := map[identity]bool{}
	for _, p := range t.descendants() {
		if !t.terminated[p.identity] {
			t.send(p, syscall.SIGTERM)
			t.send(p, syscall.SIGCONT)
		}
		terminated[p.identity] = true
	}
	t.terminated = terminated
}

func (t *tree) send(p process, s syscall.Signal) {
	if errors.Is(syscall.Kill(p.pid, s), syscall.EPERM) && !p.zombie && t.unreachable == 0 {
		t.unreachable = p.pid
	}
}

// killAndReap is one round of killing, for a process that has adopted the tree and
// has other children too. It reports whether any may be left.
func (t *tree) killAndReap() bool {
	alive := t.signal(syscall.SIGKILL)
	for _, p := range alive {
		if p.parent == os.Getpid() {
			_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
		}
	}
	if len(alive) > 0 || t.group == 0 {
		return len(alive) > 0
	}
	// Where processes can't be listed, the group is all that is known.
	_, _ = syscall.Wait4(-t.group, nil, syscall.WNOHANG, nil)
	return !errors.Is(syscall.Kill(-t.group, 0), syscall.ESRCH)
}
