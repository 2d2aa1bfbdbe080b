// Package file keeps a lock in a file, for processes on one machine: development,
// tests and cron jobs. It needs Linux or macOS, and a local file system.
//
// Beside the file it keeps a hidden directory, .NAME.leasehold, where writes are drafted.
package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leasehold/leasehold/election/driver"
)

// maxName leaves room for the name of the drafts' directory.
const maxName = 255 - len("."+draftsSuffix)

// New returns the lock at path. It touches no file: the directory must exist by the
// time that the lock is used, and the file is made by the first candidate.
func New(path string) (driver.Lock, error) {
	switch name := filepath.Base(path); {
	case path == "":
		return nil, errors.New("file: the path is empty; name a file, such as /run/lock/billing")
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl):
		return nil, fmt.Errorf("file: the path %q has control characters or is not UTF-8; choose another", path)
	case os.IsPathSeparator(path[len(path)-1]) || name == "." || name == "..":
		return nil, fmt.Errorf("file: %s names a directory; name a file in it", path)
	case len(name) > maxName:
		return nil, fmt.Errorf("file: the name has %d bytes but may have at most %d; shorten it", len(name), maxName)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("file: %w", err)
	}
	shared := new(presence)
	return driver.KVStore{
		Kind: "file", Key: path, MaxKey: len(path) - len(filepath.Base(path)) + maxName,
		Connect: func(bool) (driver.KV, func()) {
			c := &conn{presence: shared}
			shared.join()
			return c, c.close
		},
	}.Lock(), nil
}
