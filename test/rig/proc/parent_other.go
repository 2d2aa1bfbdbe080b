//go:build !linux

package proc

import "os/exec"

// dieWithParent can do nothing here. The child stays in our process group, so Ctrl-C reaches it.
func dieWithParent(*exec.Cmd) {}
