package proc

import (
	"os/exec"
	"syscall"
)

// dieWithParent also gives the child a process group of its own, so that Ctrl-C
// reaches only the parent, which then stops its children in order.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	// A session leader has its own group already, and may not ask for one.
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
}
