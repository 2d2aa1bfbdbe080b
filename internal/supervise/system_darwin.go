package supervise

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Only the command's process group can be followed here.
const adoptsOrphans = false

// On macOS this one goes on during sleep.
const sharedClockID = unix.CLOCK_MONOTONIC

func ownProgram() (string, error) { return os.Executable() }

func adoptOrphans() {}

func killOnOurDeath(int) {}

func signalTree(group int, s syscall.Signal) { _ = syscall.Kill(-group, s) }
