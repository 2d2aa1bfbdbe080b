package proof

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/machine"
)

func newID(tb testing.TB) string {
	id := fmt.Sprintf("%016x", rand.Uint64())
	tb.Cleanup(func() { _ = os.Remove(prefix + id) })
	return id
}

func deadID(tb testing.TB) string {
	id := newID(tb)
	require.NoError(tb, Hold(id).Close())
	return id
}

func TestProofComesOnlyWhenTheLastProcessIsGone(t *testing.T) {
	id := newID(t)
	require.Equal(t, machine.NoProof, Probe(id))
	file := Hold(id)
	require.Equal(t, machine.Living, Probe(id))

	child := exec.CommandContext(t.Context(), "sleep", "60")
	child.ExtraFiles = []*os.File{file}
	require.NoError(t, child.Start())
	require.NoError(t, file.Close())
	Discard(id)
	require.Equal(t, machine.Living, Probe(id))

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Equal(t, machine.Dead, Probe(id))
	Discard(id)
	require.Equal(t, machine.NoProof, Probe(id))
}

func TestOnlyOurOwnRegularFileIsProof(t *testing.T) {
	dead := prefix + deadID(t)
	impostors := map[string]func(path string) error{
		"symlink":   func(path string) error { return os.Symlink(dead, path) },
		"directory": func(path string) error { return os.Mkdir(path, 0o700) },
		"fifo":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
	}
	// Only root can make a file that belongs to somebody else.
	if os.Geteuid() == 0 {
		impostors["another user's"] = func(path string) error {
			require.NoError(t, os.WriteFile(path, nil, 0o600))
			return os.Chown(path, 65534, 65534)
		}
	}
	for name, create := range impostors {
		id := newID(t)
		require.NoError(t, create(prefix+id))
		require.Equal(t, machine.NoProof, Probe(id), name)
		require.Nil(t, Hold(id), name)
	}
}

func TestSweepRemovesOnlyWhatHasLongBeenDead(t *testing.T) {
	dead, living := deadID(t), newID(t)
	defer Release(Hold(living))
	age := func() {
		then := time.Now().Add(-2 * sweepAfter)
		require.NoError(t, os.Chtimes(prefix+dead, then, then))
		require.NoError(t, os.Chtimes(prefix+living, then, then))
	}
	age()
	Sweep()
	Sweep()
	require.Equal(t, machine.Dead, Probe(dead), "a long-lived leader's proof must survive its own restart")
	age()
	Sweep()
	require.Equal(t, machine.NoProof, Probe(dead))
	require.Equal(t, machine.Living, Probe(living))
}

// FuzzProbe dresses the id of a dead claim up as a record might.
func FuzzProbe(f *testing.F) {
	id := deadID(f)
	f.Add("", "")
	f.Add("", "\x00")
	f.Add("", "/.")
	f.Add("/../leasehold-", "")
	f.Add("0/../leasehold-", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		require.Equal(t, before == "" && after == "", Probe(before+id+after) == machine.Dead)
	})
}
