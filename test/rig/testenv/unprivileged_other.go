//go:build !unix

package testenv

import "os/exec"

func unprivileged(cmd *exec.Cmd, dir string) { cmd.Dir = dir }
