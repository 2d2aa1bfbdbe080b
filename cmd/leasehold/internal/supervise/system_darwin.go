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

const noSetuid = unix.MNT_NOSUID

const lastSignal = syscall.SIGUSR2

func ownProgram() (string, error) { return os.Executable() }

func adoptOrphans() {}

func killOnOurDeath(int) {}

func processes() []process { return nil }

func startOf(int) uint64 { return 0 }

func privileges() privilege { return privilege{signalsAll: os.Geteuid() == 0, gainsByExec: true} }
