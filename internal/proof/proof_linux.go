package proof

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

// prefix is in /dev/shm because that outlives a container's restart within its pod.
const prefix = "/dev/shm/leasehold-"

// validID keeps an id from a record, which anyone may have written, from naming
// any other file.
func validID(id string) bool {
	return len(id) >= 16 && len(id) <= 32 && strings.Trim(id, "0123456789abcdef") == ""
}

// Hold makes and locks the file of a claim whose id nobody else knows yet. It
// returns nil if it can't; others then wait the claim out.
func Hold(id string) *os.File {
	if !validID(id) {
		return nil
	}
	file, err := os.OpenFile(prefix+id, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		Release(file)
		return nil
	}
	return file
}

// Probe says what this host knows about the process behind a claim.
func Probe(id string) machine.Proof {
	if !validID(id) {
		return machine.NoProof
	}
	// O_NONBLOCK, or a FIFO of that name would hang the open.
	fd, err := syscall.Open(prefix+id, syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return machine.NoProof
	}
	defer func() { _ = syscall.Close(fd) }()

	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG || int(stat.Uid) != os.Geteuid() {
		return machine.NoProof
	}
	// Shared, so that those who probe don't look like the holder to each other.
	switch err := syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB); {
	case err == nil:
		return machine.Dead
	case errors.Is(err, syscall.EWOULDBLOCK):
		return machine.Living
	default:
		return machine.NoProof
	}
}

// Discard removes the file of a dead claim.
func Discard(id string) {
	if Probe(id) == machine.Dead {
		_ = os.Remove(prefix + id)
	}
}

// sweepAfter keeps Sweep away from proof that somebody may still want.
const sweepAfter = 10 * time.Minute

// Sweep clears away the files of dead claims that were taken over from other
// hosts. A file's age doesn't tell how long its claim has been dead, so one sweep
// marks it, by giving it a length, and a much later one removes it.
func Sweep() {
	paths, _ := filepath.Glob(prefix + "*")
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || time.Since(info.ModTime()) < sweepAfter || Probe(strings.TrimPrefix(path, prefix)) != machine.Dead {
			continue
		}
		if info.Size() == 0 {
			_ = os.Truncate(path, 1)
		} else {
			_ = os.Remove(path)
		}
	}
}
