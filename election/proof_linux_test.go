package election_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

// proofOf names the file that proves the death of the lock's holder.
func proofOf(t *testing.T, lock election.Lock) string {
	conn := lock.Stores()[0].Dial(false)
	defer conn.Close()
	seen, err := conn.Get(t.Context())
	require.NoError(t, err)
	return "/dev/shm/leasehold-" + seen.ClaimID()
}

func TestProofFileStaysUntilTheWorkHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, unstick := memory.New("x"), make(chan struct{})
		a := start(t, lock, "a", func(context.Context, *election.Term) error {
			<-unstick
			return nil
		})
		a.term(t)
		file := proofOf(t, lock)
		lock.Depose()
		pass(time.Minute)
		require.ErrorIs(t, a.ended(t), election.ErrOverrun)
		require.FileExists(t, file)

		close(unstick)
		synctest.Wait()
		require.NoFileExists(t, file)
	})
}

func TestDeadHolderIsTakenOverAtOnceUnlessProofIsOff(t *testing.T) {
	for _, off := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			dying := lock.Client()
			start(t, dying, "a", untilCancelled).term(t)
			file := proofOf(t, lock)
			b := startWith(t, lock, election.Config{NoProofOfDeath: off}, (*election.Elector).Run, untilCancelled)
			dying.Hang()
			pass(time.Second)
			require.False(t, b.leads())

			// What a dead process leaves: a file that nobody has locked.
			require.NoError(t, os.Remove(file))
			require.NoError(t, os.WriteFile(file, nil, 0o600))
			pass(time.Second / 4)
			require.Equal(t, !off, b.leads())
			if !off {
				require.NoFileExists(t, file)
			}
		})
	}
}

func TestChildOfTheWorkHoldsTheProofFileUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, _ := start(t, memory.New("x"), "a", untilCancelled).term(t)
		ours, err := os.Readlink(fmt.Sprint("/proc/self/fd/", term.ProofFile().Fd()))
		require.NoError(t, err)
		theirs, err := exec.Command("sh", "-c", "exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-; ls -l /proc/$$/fd/").Output()
		require.NoError(t, err)
		require.Contains(t, string(theirs), ours)
	})
}

func TestManyElectionsShareAFewDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i := range 300 {
			lock := memory.New(fmt.Sprint(i))
			start(t, lock, "a", untilCancelled).term(t)
			require.FileExists(t, proofOf(t, lock))
		}
		descriptors, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		var proofs int
		for _, descriptor := range descriptors {
			if file, _ := os.Readlink("/proc/self/fd/" + descriptor.Name()); strings.HasPrefix(file, "/dev/shm/") {
				proofs++
			}
		}
		require.LessOrEqual(t, proofs, 2)
	})
}
