package proof

import (
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// lockedFile is open twice, and neither descriptor is close-on-exec. A child loses
// any that its own are put on: the low ones to ExtraFiles and a shell's redirections,
// and those just above the highest that it is given to os/exec's rearranging. So the
// two lie high and apart, yet below 64 if they can, as it takes Linux milliseconds to
// enlarge the table.
type lockedFile struct {
	file, spare *os.File
	claims      int
}

const lowestDescriptor, descriptorGap = 32, 16

var (
	mu sync.Mutex
	// held has this process's open claims. They share a file unless its names were deleted.
	held = map[string]*lockedFile{}
)

// Hold gives a pending name to a claim whose id nobody else knows yet, and returns
// the locked file. It returns nil if it can't; others then wait the claim out.
func Hold(id string) *os.File {
	if !validID(id) {
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	locked := link(id)
	if locked == nil {
		if locked = create(pending(id)); locked == nil {
			return nil
		}
	}
	locked.claims++
	held[id] = locked
	return locked.file
}

// link names the file of another claim after this one too.
func link(id string) *lockedFile {
	for other, locked := range held {
		if os.Link(offered(other), pending(id)) != nil && os.Link(pending(other), pending(id)) != nil {
			continue
		}
		// Once a name has been deleted, anybody can put another file there.
		ours, _ := locked.file.Stat()
		if named, err := os.Lstat(pending(id)); err == nil && os.SameFile(ours, named) {
			return locked
		}
		_ = os.Remove(pending(id))
	}
	return nil
}

func create(path string) *lockedFile {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	if bearsProof(fd) && unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		if first, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, lowestDescriptor); err == nil {
			if second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, first+descriptorGap); err == nil {
				return &lockedFile{file: os.NewFile(uintptr(first), "proof"), spare: os.NewFile(uintptr(second), "proof")}
			}
			_ = unix.Close(first)
		}
	}
	_ = os.Remove(path)
	return nil
}

// Held returns the ids of this process's open claims.
func Held() []string {
	mu.Lock()
	defer mu.Unlock()
	return slices.Collect(maps.Keys(held))
}

// Offer makes the end of the lock proof of a claim's death. Any process that holds
// the lock may call it.
func Offer(id string) {
	mu.Lock()
	defer mu.Unlock()
	if validID(id) {
		_ = os.Rename(pending(id), offered(id)) // Without it the claim is waited out.
	}
}

// Release undoes Hold.
func Release(id string) {
	mu.Lock()
	defer mu.Unlock()
	locked := held[id]
	if locked == nil {
		return
	}
	delete(held, id)
	// A name that stays behind is swept up later, and proves only what is true.
	_, _ = os.Remove(pending(id)), os.Remove(offered(id))
	if locked.claims--; locked.claims == 0 {
		_, _ = locked.file.Close(), locked.spare.Close()
	}
}
