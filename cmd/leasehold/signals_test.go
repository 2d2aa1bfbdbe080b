//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestAnyStopSignalReachesTheCommand(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	signals := []syscall.Signal{syscall.SIGWINCH, syscall.SIGPWR, syscall.SIGABRT, syscall.SIGALRM, syscall.SIGSYS, syscall.SIGSEGV, 35, 37, 64}
	var traps strings.Builder
	for _, signal := range signals {
		fmt.Fprintf(&traps, "trap 'echo got %d' %[1]d; ", int(signal))
	}
	p := s.start("run "+endless+billing+"-- sh -c", traps.String()+"sleep 600 & echo ready; while :; do wait; done")
	p.says("(?m)^ready")
	for _, signal := range signals {
		p.signal(signal)
		p.says(fmt.Sprintf("got %d\n", int(signal)))
	}
}

func TestCommandStartsWithNoSignalIgnoredOnOurAccount(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	direct, err := s.program("grep", "SigIgn", "/proc/self/status").Output()
	require.NoError(t, err)
	assert.Equal(t, string(direct), s.run(0, "run"+billing+"-- grep SigIgn /proc/self/status").stdout.String())
}

func TestDaemonThatForksTwiceIsStopped(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for range 5 {
		s.run(0, "run"+billing+"-- setsid -f setsid -f sleep 60")
	}
}

func TestProcessBornAfterSIGTERMGetsItOnceTheFirstHasExited(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	p := s.start("run "+endless+billing+"-- sh -c", `trap 'sleep 0.5 && echo cleaned; sleep 60 & exit 3' TERM; sleep 60 & echo ready; wait`)
	p.says("(?m)^ready")
	p.signal(syscall.SIGTERM)
	p.exits(3)
	assert.Contains(t, p.stdout.String(), "cleaned")
}

// confined runs leasehold as a root that lacks some capabilities.
func (s *shell) confined(lacks, words string, more ...string) *process {
	return s.launch(s.program("setpriv", append(strings.Fields("--bounding-set "+lacks+" "+binary+" "+words), more...)...))
}

// switchUser returns a command that runs its arguments as nobody, as sudo would.
func (s *shell) switchUser() string {
	if os.Geteuid() != 0 {
		testenv.Lacks(s.t, "root, to give a program to another user")
	}
	setpriv, err := exec.LookPath("setpriv")
	require.NoError(s.t, err)
	program := filepath.Join(s.dir, "switch")
	require.NoError(s.t, s.program("install", "-o", "65534", "-m", "4500", setpriv, program).Run())
	command := program + " --reuid 65534 "
	if s.program("setpriv", strings.Fields("--bounding-set -setuid "+command+"true")...).Run() != nil {
		testenv.Lacks(s.t, "a temporary directory in which set-user-ID programs work")
	}
	return command
}

func TestCommandThatCouldLeaveOurReachIsRefused(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for lacks, cause := range map[string]string{"-kill": "CAP_SETUID but not CAP_KILL", "-kill,-setuid": "set-user-ID"} {
		p := s.confined(lacks, "run"+billing+"-- "+s.switchUser()+"true")
		p.exits(exitRunFailed)
		assert.Contains(t, p.String(), cause)
	}
	assert.Zero(t, s.lease())
	s.confined("-setuid", "run"+billing+"-- "+s.switchUser()+"true").exits(0)
}

func TestProcessOutOfReachFailsTheHealthCheckAndKeepsTheLock(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	p := s.confined("-kill,-setuid", "run --identity a "+endless+billing+listen+"-- sh -c", s.switchUser()+`sh -c 'echo "job=$$"; exec sleep 60'; true`)
	job, err := strconv.Atoi(p.says(`job=(\d+)`)[0])
	require.NoError(t, err)
	p.answers("/healthz", http.StatusOK)

	p.signal(syscall.SIGTERM)
	p.says(`ERROR.*can't be stopped.*CAP_KILL`)
	assert.Contains(t, p.answers("/healthz", http.StatusInternalServerError), strconv.Itoa(job))
	assert.Regexp(t, "^a_", s.lease().Spec.HolderIdentity)

	require.NoError(t, syscall.Kill(job, syscall.SIGKILL))
	p.exits(128 + 15)
}
