package election_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

func TestProofFileStaysUntilTheWorkHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, unstick := memory.New("x"), make(chan struct{})
		a := start(t, lock, "a", func(context.Context, *election.Term) error {
			<-unstick
			return nil
		})
		term, _ := a.term(t)
		lock.Depose()
		pass(time.Minute)
		require.ErrorIs(t, a.ended(t), election.ErrOverrun)
		require.FileExists(t, term.ProofFile().Name())

		close(unstick)
		synctest.Wait()
		require.NoFileExists(t, term.ProofFile().Name())
	})
}

func TestDeadHolderIsTakenOverAtOnceUnlessProofIsOff(t *testing.T) {
	for _, off := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			lock := memory.New("x")
			dying := lock.Client()
			term, _ := start(t, dying, "a", untilCancelled).term(t)
			b := startWith(t, lock, election.Config{NoProofOfDeath: off}, (*election.Elector).Run, untilCancelled)
			dying.Hang()
			pass(time.Second)
			require.False(t, b.leads())

			// What the kernel does when a process dies.
			require.NoError(t, term.ProofFile().Close())
			pass(time.Second / 4)
			require.Equal(t, !off, b.leads())
			if !off {
				require.NoFileExists(t, term.ProofFile().Name())
			}
		})
	}
}
