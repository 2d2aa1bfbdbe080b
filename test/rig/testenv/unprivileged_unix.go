//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// unprivileged runs cmd in dir, and gives both to another user if ours is root, which PostgreSQL refuses.
func unprivileged(cmd *exec.Cmd, dir string) {
	if cmd.Dir = dir; os.Geteuid() == 0 && cmd.Err == nil {
		cmd.Err = os.Chown(dir, nobody, nobody)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}
