package file

import (
	"os"

	"golang.org/x/sys/unix"
)

func checkFileSystem(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if kind := unix.ByteSliceToString(stat.Fstypename[:]); kind != "apfs" && kind != "hfs" {
		return untrusted(dir, kind)
	}
	return nil
}
