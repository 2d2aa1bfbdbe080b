//go:build linux || darwin

package file_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/election/driver"
)

func storeAt(t *testing.T, path string) driver.Store {
	lock, err := file.New(path)
	require.NoError(t, err)
	return lock.Stores()[0]
}

// dial shares nothing with any other connection, like another process.
func dial(t *testing.T, path string) driver.Conn {
	conn := storeAt(t, path).Dial(false)
	t.Cleanup(conn.Close)
	return conn
}

func TestBadPathsAreRefused(t *testing.T) {
	for path, reason := range map[string]string{
		"": "is empty", "/tmp/": "names a directory", "a/..": "names a directory", "a\x1b": "control characters", strings.Repeat("x", 250): "at most 244",
	} {
		_, err := file.New(path)
		require.ErrorContains(t, err, reason)
	}
	_, err := storeAt(t, strings.Repeat("x", 244)).(driver.Family).Sibling("seat-1")
	require.ErrorContains(t, err, "shorten it by 7 bytes")
}

func TestWhatIsNoLockIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes")
	require.NoError(t, os.WriteFile(notes, []byte("dear diary"), 0o600))
	require.NoError(t, os.Symlink(notes, filepath.Join(dir, "link")))
	for name, reason := range map[string]string{"notes": "something other than a lock", "link": "a link", "": "is a directory", "no/lock": "doesn't exist"} {
		conn := dial(t, filepath.Join(dir, name))
		_, err := conn.Get(t.Context())
		require.ErrorContains(t, err, reason)
		_, err = conn.Acquire(t.Context(), driver.Observation{}, driver.Write{})
		require.ErrorContains(t, err, reason)
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 2)
}
