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
	"golang.org/x/sys/unix"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func newID(tb testing.TB) string {
	id := fmt.Sprintf("%016x", rand.Uint64())
	tb.Cleanup(func() {
		Release(id)
		_, _ = os.Remove(pending(id)), os.Remove(offered(id))
	})
	return id
}

// die does to this process's claims what the kernel would.
func die() {
	for _, locked := range held {
		_, _ = locked.file.Close(), locked.spare.Close()
	}
	clear(held)
}

func termID(tb testing.TB) string {
	id := newID(tb)
	require.NotNil(tb, Hold(id))
	Begin(id)
	return id
}

func deadID(tb testing.TB) string {
	defer die()
	return termID(tb)
}

func TestProofComesOnlyWhenTheLastProcessIsGone(t *testing.T) {
	require.Equal(t, machine.NoProof, Probe(newID(t)))
	id := termID(t)
	require.Equal(t, machine.Living, Probe(id))

	// It is given nothing, and loses the first of the two descriptors.
	child := exec.CommandContext(t.Context(), "sleep", "60")
	child.ExtraFiles = make([]*os.File, held[id].file.Fd()-2)
	require.NoError(t, child.Start())
	die()
	Discard(id)
	require.Equal(t, machine.Living, Probe(id))

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Equal(t, machine.Dead, Probe(id))
	Discard(id)
	require.Equal(t, machine.NoProof, Probe(id))
}

func TestEachClaimOfAProcessHasItsOwnAnswer(t *testing.T) {
	released, term, claim := termID(t), termID(t), newID(t)
	require.Same(t, held[term].file, Hold(claim))
	Release(released)
	answers := func() []machine.Proof { return []machine.Proof{Probe(released), Probe(term), Probe(claim)} }
	require.Equal(t, []machine.Proof{machine.NoProof, machine.Living, machine.Living}, answers())
	die()
	require.Equal(t, []machine.Proof{machine.NoProof, machine.Dead, machine.NoProof}, answers())
	require.NoFileExists(t, offered(claim), "older replicas would take it for proof")
}

func TestClaimIsNotLinkedToAFileThatReplacedOurs(t *testing.T) {
	first := termID(t)
	require.NoError(t, os.Remove(offered(first)))
	require.NoError(t, os.WriteFile(offered(first), nil, 0o600))
	require.Equal(t, machine.Living, Probe(termID(t)))
}

func TestOnlyTmpfsBearsProof(t *testing.T) {
	// Unlike the temporary directory, the checkout is seldom in memory.
	dir, err := os.MkdirTemp(".", "_shm")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	var system unix.Statfs_t
	require.NoError(t, unix.Statfs(dir, &system))
	if system.Type == unix.TMPFS_MAGIC {
		t.Skip("the checkout is on tmpfs")
	}
	defer func(old string) { prefix = old }(prefix)
	prefix = dir + "/leasehold-"

	// This is how a live holder in another sandbox looks.
	id := newID(t)
	require.NoError(t, os.WriteFile(offered(id), nil, 0o600))
	require.Equal(t, machine.NoProof, Probe(id))
	require.Nil(t, Hold(newID(t)))
}

func TestOnlyOurOwnRegularFileIsProof(t *testing.T) {
	dead := prefix + deadID(t)
	impostors := map[string]func(path string) error{
		"symlink":   func(path string) error { return os.Symlink(dead, path) },
		"directory": func(path string) error { return os.Mkdir(path, 0o700) },
		"fifo":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"another user's": func(path string) error {
			require.NoError(t, os.WriteFile(path, nil, 0o600))
			return os.Chown(path, 65534, 65534)
		},
	}
	for name, create := range impostors {
		t.Run(name, func(t *testing.T) {
			if name == "another user's" && os.Geteuid() != 0 {
				testenv.Lacks(t, "root, to give a file to another user")
			}
			id := newID(t)
			require.NoError(t, create(prefix+id))
			require.Equal(t, machine.NoProof, Probe(id))
			require.NoError(t, create(pending(id)))
			require.Nil(t, Hold(id))
		})
	}
}

func TestSweepRemovesOnlyWhatHasLongBeenDead(t *testing.T) {
	unoffered := newID(t)
	Hold(unoffered)
	dead, living := deadID(t), termID(t)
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
	require.NoFileExists(t, pending(unoffered))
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
