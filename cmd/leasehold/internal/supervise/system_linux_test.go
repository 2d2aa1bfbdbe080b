package supervise

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestPipeHasNoOwnerYetWhenOlderGVisorSignalsIt(t *testing.T) {
	set := map[int]int{}
	armPipe(7, func(command, arg int) {
		if command == unix.F_SETFL {
			require.Zero(t, set[unix.F_SETOWN], "the command would be killed here")
		}
		set[command] = arg
	})
	require.Equal(t, map[int]int{unix.F_SETFL: unix.O_ASYNC, unix.F_SETSIG: int(unix.SIGKILL), unix.F_SETOWN: -7}, set)
}
