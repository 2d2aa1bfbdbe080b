//go:build linux || darwin

package supervise

import (
	"fmt"
	"os"
	"syscall"
)

// privilege is what this process, and so the command, may do about other users.
type privilege struct {
	signalsAll, changesUser bool
	// gainsByExec is set unless set-user-ID programs run as their caller.
	gainsByExec bool
}

// checkReach refuses a command that could become a user whom we may not signal.
func checkReach(path string) error {
	may := privileges()
	if may.signalsAll {
		return nil
	}
	if may.changesUser {
		return fmt.Errorf("with CAP_SETUID but not CAP_KILL, %s could change user and then not be stopped; drop CAP_SETUID, %s", path, remedy)
	}
	var file syscall.Stat_t
	var system syscall.Statfs_t
	honoured := may.gainsByExec && syscall.Statfs(path, &system) == nil && system.Flags&noSetuid == 0
	if honoured && syscall.Stat(path, &file) == nil && file.Mode&syscall.S_ISUID != 0 && int(file.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is set-user-ID, and could not be stopped once it is user %d; %s", path, file.Uid, remedy)
	}
	return nil
}
