//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const (
	patience = 40 * time.Second
	tick     = 50 * time.Millisecond
)

var (
	binary string
	server *testenv.Kube
	script = filepath.Join(testenv.Root(), "cmd", "leasehold", "testdata", "work.sh")
)

// Timings, as flags. With endless ones no test can pass by waiting a holder out, or
// lose a term by accident. Narrow ones have a long window and a short stop margin.
const (
	endless = "--leader-election-lease-duration=10m --leader-election-retry-period=1s"
	narrow  = "--leader-election-lease-duration=20s --leader-election-renew-deadline=17s --leader-election-retry-period=1s"
	brief   = "--leader-election-lease-duration=7s --leader-election-renew-deadline=3s --leader-election-retry-period=1s"
)

func TestMain(m *testing.M) {
	// Under nohup or in a script's background, the processes under test would inherit
	// these as ignored. A signal that is caught is back to normal in a child.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	var err error
	if binary, err = testenv.Build("cmd/leasehold"); err == nil && !testenv.Short() {
		if server, err = testenv.StartKube(testenv.KubeOptions{}); err == nil {
			defer server.Close()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// shell is where a test types its commands. It has nothing of the real user's
// environment, so that no command can find a server that the test didn't name.
type shell struct {
	t   testing.TB
	dir string
	env []string
}

// seats keeps the tests' processes from starving the servers on a small machine.
var seats = make(chan struct{}, 6)

// raceOptions are for GOFLAGS=-race, which builds the command that way too. It would
// otherwise run on after a race, and its guardian would take a second longer to exit.
const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// newShell is called once in a test.
func newShell(t testing.TB) *shell {
	seats <- struct{}{}
	t.Cleanup(func() { <-seats })
	dir := t.TempDir()
	return &shell{t: t, dir: dir, env: []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + dir, raceOptions}}
}

func (s *shell) with(env ...string) *shell {
	return &shell{t: s.t, dir: s.dir, env: append(s.env[:len(s.env):len(s.env)], env...)}
}

func (s *shell) write(name, content string) string {
	file := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// command takes words that are split at spaces, and then words that aren't.
func (s *shell) command(words string, more ...string) *exec.Cmd {
	return s.program(binary, append(strings.Fields(words), more...)...)
}

func (s *shell) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *shell) start(words string, more ...string) *process {
	return s.launch(s.command(words, more...))
}

// run waits for the command, and requires its exit status.
func (s *shell) run(status int, words string, more ...string) *process {
	s.t.Helper()
	p := s.start(words, more...)
	p.exits(status)
	return p
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*proc.Process
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
}

func (s *shell) launch(cmd *exec.Cmd) *process {
	p := &process{t: s.t, cmd: cmd}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	}
	cmd.WaitDelay = 5 * time.Second
	var err error
	p.Process, err = proc.Start(cmd)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		p.Kill()
		if s.t.Failed() {
			s.t.Logf("%s\n%s", cmd, p)
		}
	})
	return p
}

func (p *process) String() string { return p.stdout.String() + p.stderr.String() }

func (p *process) signal(s syscall.Signal) { require.NoError(p.t, syscall.Kill(p.PID(), s)) }

func (p *process) exits(status int) {
	p.t.Helper()
	require.Eventually(p.t, p.Exited, patience, 5*time.Millisecond, "it doesn't exit")
	require.Equal(p.t, status, p.cmd.ProcessState.ExitCode(), "exit status")
}

func (p *process) says(pattern string) []string {
	p.t.Helper()
	return await(p.t, p.String, pattern)
}

// await returns the pattern's groups once text matches it.
func await(t testing.TB, text func() string, pattern string) []string {
	t.Helper()
	expected := regexp.MustCompile(pattern)
	for end := time.Now().Add(patience); !expected.MatchString(text()) && time.Now().Before(end); {
		time.Sleep(tick)
	}
	require.Regexp(t, expected, text())
	return expected.FindStringSubmatch(text())[1:]
}

// journal is what the copies of the script have written.
func (s *shell) journal() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "journal"))
	return string(text)
}

func (s *shell) noted(pattern string) []string {
	s.t.Helper()
	return await(s.t, s.journal, pattern)
}

// idle reports whether no process of the script is left.
func (s *shell) idle() bool { return s.program("flock", "-n", "working", "true").Run() == nil }
