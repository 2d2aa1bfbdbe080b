package testenv

import (
	"flag"
	"os"
	"testing"
)

// Short is [testing.Short] for a TestMain, which then starts no server.
func Short() bool {
	flag.Parse()
	return testing.Short()
}

// NeedsServers skips a test under -short. Otherwise it fails if they can't be had.
func NeedsServers(t testing.TB) {
	if t.Helper(); testing.Short() {
		t.Skip("needs real servers, which -short leaves out")
	}
}

// Lacks ends a test for want of a privilege, such as root. With CI set, only -short excuses that.
func Lacks(t testing.TB, privilege string) {
	if t.Helper(); os.Getenv("CI") != "" && !testing.Short() {
		t.Fatalf("needs %s; grant that, or unset CI to skip this test", privilege)
	}
	t.Skip("needs " + privilege)
}
