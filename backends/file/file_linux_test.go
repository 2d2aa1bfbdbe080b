package file_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestConformance(t *testing.T) {
	locktest.TestStore(t, func(t *testing.T) locktest.Subject {
		path := filepath.Join(t.TempDir(), "lock")
		put := func(data []byte) error {
			return errors.Join(os.WriteFile(path+".new", data, 0o600), os.Rename(path+".new", path))
		}
		return locktest.Subject{
			Store:  storeAt(t, path),
			Delete: func() error { return os.Remove(path) },
			Wipe:   func() error { return os.Truncate(path, 0) },
			Garble: func(text string) error { return put([]byte(text)) },
			Blank: func() error {
				data, err := os.ReadFile(path)
				data = bytes.Replace(data, []byte(`"holder"`), []byte(`"was"`), 1)
				return errors.Join(err, put(bytes.Replace(data, []byte(`"revision":`), []byte(`"revision":1`), 1)))
			},
			Edit: func() error { return os.Chmod(path, 0o640) },
			Backup: func() (func() error, error) {
				data, err := os.ReadFile(path)
				return func() error { return put(data) }, err
			},
			// Under a lease, the kernel has every open of the file wait.
			Stall: func() error {
				f, err := os.Open(path)
				if err == nil {
					t.Cleanup(func() { f.Close() })
					_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
				}
				return err
			},
			Waive: []locktest.Hook{locktest.Usurp},
		}
	})
}

// take replaces whatever is there, with the next token.
func take(ctx context.Context, conn driver.Conn, data string) (driver.Observation, error) {
	basis, err := conn.Get(ctx)
	if err != nil {
		return basis, err
	}
	return conn.Acquire(ctx, basis, driver.Write{Claim: driver.Claim{Holder: fmt.Sprintf("p_%x", os.Getpid()), Token: basis.Token + 1}, Seq: 1, Data: data})
}

func vouched(t *testing.T, conn driver.Conn) bool {
	claimed, err := take(t.Context(), conn, "")
	require.NoError(t, err)
	past, err := conn.(driver.Historian).LookBack(t.Context(), claimed)
	return err == nil && !past.Used
}

func TestDeletedLockIsNotNewWhileItsHolderIsThere(t *testing.T) {
	for name, remove := range map[string]func(path string) error{
		"removed": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"removed with its directories": func(path string) error {
			return errors.Join(os.RemoveAll(filepath.Dir(filepath.Dir(path))), os.MkdirAll(filepath.Dir(path), 0o700))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a", "b", "lock")
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			first, second := storeAt(t, path).Dial(false), storeAt(t, path).Dial(false)
			require.True(t, vouched(t, first))
			require.NoError(t, remove(path))
			require.False(t, vouched(t, second))
			require.True(t, vouched(t, dial(t, path+"2")), "its neighbour")

			first.Close()
			second.Close()
			require.NoError(t, remove(path))
			require.True(t, vouched(t, dial(t, path)), "once everybody has gone")
		})
	}
}

func TestLockIsNotNewBehindALinkThatWasSwitched(t *testing.T) {
	current := filepath.Join(t.TempDir(), "current")
	path := filepath.Join(current, "lock")
	require.NoError(t, os.Symlink(t.TempDir(), current))
	require.True(t, vouched(t, dial(t, path)))
	require.NoError(t, errors.Join(os.Remove(current), os.Symlink(t.TempDir(), current)))
	require.False(t, vouched(t, dial(t, path)))
}

var bulk = strings.Repeat("x", driver.MaxData)

// TestMain doubles as a writer that prints each token that it wins.
func TestMain(m *testing.M) {
	if path := os.Getenv("FILE_TEST_WRITER"); path != "" {
		lock, _ := file.New(path)
		for conn := lock.Stores()[0].Dial(false); ; {
			if seen, err := take(context.Background(), conn, bulk); err == nil {
				fmt.Println(seen.Token)
			}
		}
	}
	m.Run()
}

func TestWriterThatIsPausedOrKilledInMidWriteHarmsNobody(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	drafts := func() []string {
		found, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".lock.leasehold", "*"))
		return found
	}
	conn := dial(t, path)
	for _, killed := range []bool{false, true, false, true} {
		wins, out, err := os.Pipe()
		require.NoError(t, err)
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stdout = append(os.Environ(), "FILE_TEST_WRITER="+path), out
		writer, err := proc.Start(cmd)
		require.NoError(t, errors.Join(err, out.Close()))
		defer writer.Kill()
		lines := bufio.NewScanner(wins)
		require.True(t, lines.Scan())

		for caught := false; !caught; {
			require.NoError(t, writer.Resume())
			for len(drafts()) == 0 {
				time.Sleep(100 * time.Microsecond)
			}
			require.NoError(t, writer.Pause())
			require.NoError(t, unix.Waitid(unix.P_PID, writer.PID(), new(unix.Siginfo), unix.WSTOPPED, nil))
			caught = len(drafts()) > 0
		}
		if killed {
			writer.Kill()
		}
		seen, err := conn.Get(t.Context())
		require.NoError(t, err)
		require.True(t, seen.State == driver.Held && seen.Data == bulk, "the record is %s", seen.State)
		seen, err = take(t.Context(), conn, bulk)
		require.NoError(t, err)
		require.Empty(t, drafts())

		if !killed {
			require.NoError(t, writer.Resume())
			for lines.Scan() && lines.Text() != fmt.Sprint(seen.Token+1) {
				require.NotEqual(t, fmt.Sprint(seen.Token), lines.Text(), "both won one token")
			}
		}
		writer.Kill()
		require.NoError(t, wins.Close())
	}
}

func TestFullDiskLeavesTheRecordWhole(t *testing.T) {
	dir := t.TempDir()
	if unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64k") != nil {
		testenv.Lacks(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	conn, filler := dial(t, filepath.Join(dir, "lock")), filepath.Join(dir, "filler")
	held, err := take(t.Context(), conn, "")
	require.NoError(t, err)

	require.ErrorIs(t, os.WriteFile(filler, []byte(bulk), 0o600), syscall.ENOSPC)
	_, err = take(t.Context(), conn, "")
	require.ErrorIs(t, err, syscall.ENOSPC)
	seen, err := conn.Get(t.Context())
	require.NoError(t, err)
	require.Equal(t, held, seen)

	require.NoError(t, os.Remove(filler))
	_, err = take(t.Context(), conn, "")
	require.NoError(t, err)
}

func TestUnknownFileSystemIsRefused(t *testing.T) {
	dir := t.TempDir()
	if unix.Mount("ramfs", dir, "ramfs", 0, "") != nil {
		testenv.Lacks(t, "the right to mount a ramfs")
	}
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	_, err := take(t.Context(), dial(t, filepath.Join(dir, "lock")), "")
	require.ErrorContains(t, err, "can't be trusted")
}
