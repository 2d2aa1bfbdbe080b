package proof

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasehold/leasehold/internal/machine"
)

// prefix is in /dev/shm because that outlives a container's restart within its pod.
var prefix = "/dev/shm/leasehold-"

func offered(id string) string { return prefix + id }
func pending(id string) string { return prefix + id + ".pending" }

// validID keeps an id from a record, which anyone may have written, from naming
// any other file.
func validID(id string) bool {
	return len(id) >= 16 && len(id) <= 32 && strings.Trim(id, "0123456789abcdef") == ""
}

// Probe says what this host knows about the process behind a claim.
func Probe(id string) machine.Proof {
	if !validID(id) {
		return machine.NoProof
	}
	// In this order, an offer that is made meanwhile can't hide both names.
	if tryLock(pending(id)) == machine.Living {
		return machine.Living
	}
	return tryLock(offered(id))
}

// probing lets any number of elections probe with one descriptor.
var probing sync.Mutex

func tryLock(path string) machine.Proof {
	probing.Lock()
	defer probing.Unlock()
	// O_NONBLOCK, or a FIFO of that name would hang the open.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return machine.NoProof
	}
	defer func() { _ = unix.Close(fd) }()
	if !bearsProof(fd) {
		return machine.NoProof
	}
	// Shared, so that those who probe don't look like the holder to each other.
	switch err := unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB); {
	case err == nil:
		// A living holder removes the name and then unlocks, which may have happened since the open.
		if _, err := os.Lstat(path); err != nil {
			return machine.NoProof
		}
		return machine.Dead
	case errors.Is(err, unix.EWOULDBLOCK):
		return machine.Living
	default:
		return machine.NoProof
	}
}

// bearsProof asks for tmpfs, whose files live in the same kernel as their locks.
// Sandboxes and virtual machines can share other files without sharing the locks.
func bearsProof(fd int) bool {
	var file unix.Stat_t
	var system unix.Statfs_t
	return unix.Fstat(fd, &file) == nil && file.Mode&unix.S_IFMT == unix.S_IFREG && int(file.Uid) == os.Geteuid() &&
		unix.Fstatfs(fd, &system) == nil && system.Type == unix.TMPFS_MAGIC
}

// Discard removes the name of a dead claim.
func Discard(id string) {
	if Probe(id) == machine.Dead {
		_ = os.Remove(offered(id))
	}
}

// sweepAfter keeps Sweep away from proof that somebody may still want.
const sweepAfter = 10 * time.Minute

// Sweep clears away the files of dead claims that were waited out or taken over from
// other hosts. A file's age doesn't tell how long its claim has been dead, so one
// sweep marks it, by giving it a length, and a much later one removes it.
func Sweep() {
	paths, _ := filepath.Glob(prefix + "*")
	for _, path := range paths {
		id, _, _ := strings.Cut(strings.TrimPrefix(path, prefix), ".")
		if !validID(id) || path != offered(id) && path != pending(id) {
			continue
		}
		info, err := os.Lstat(path)
		if err != nil || time.Since(info.ModTime()) < sweepAfter || tryLock(path) != machine.Dead {
			continue
		}
		if info.Size() == 0 {
			_ = os.Truncate(path, 1)
		} else {
			_ = os.Remove(path)
		}
	}
}
