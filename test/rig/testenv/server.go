package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/leasehold/leasehold/test/rig/proc"
)

const (
	// patience is generous because it only delays the report of a failure.
	patience   = 2 * time.Minute
	tryTimeout = 5 * time.Second
	retryPause = 25 * time.Millisecond
	stopGrace  = 5 * time.Second
	logTail    = 4000
)

// server is a program that can be started again with the same ports and data.
type server struct {
	program string
	args    []string
	logFile string
	// prepare, if set, changes the command before it starts.
	prepare func(*exec.Cmd)

	launching sync.Mutex
	process   atomic.Pointer[proc.Process]
	paused    atomic.Bool
}

// launch starts the process unless it is running.
func (s *server) launch() error {
	s.launching.Lock()
	defer s.launching.Unlock()
	if s.alive() {
		return nil
	}
	log, err := os.OpenFile(s.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.program, s.args...)
	cmd.Stdout, cmd.Stderr = log, log
	if s.prepare != nil {
		s.prepare(cmd)
	}
	process, err := proc.Start(cmd)
	s.process.Store(process)
	s.paused.Store(false)
	return err
}

// Stop shuts the server down, by force if that takes over five seconds.
func (s *server) Stop() {
	if process := s.process.Load(); process != nil {
		process.Stop(stopGrace)
	}
}

// Kill ends the server at once.
func (s *server) Kill() {
	if process := s.process.Load(); process != nil {
		process.Kill()
	}
}

// Pause freezes the server. Its connections stay open and silent.
func (s *server) Pause() error {
	s.paused.Store(true)
	return s.process.Load().Pause()
}

// Resume undoes Pause.
func (s *server) Resume() error {
	s.paused.Store(false)
	return s.process.Load().Resume()
}

// Running reports whether the server is neither stopped nor paused.
func (s *server) Running() bool { return s.alive() && !s.paused.Load() }

// Log returns the end of the server's log.
func (s *server) Log() string {
	log, err := os.ReadFile(s.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTail):])
}

func (s *server) alive() bool {
	process := s.process.Load()
	return process != nil && !process.Exited()
}

// awaitReady polls ready, and gives up early if the process exits.
func (s *server) awaitReady(ready func(context.Context) error) error {
	if err := retry(s.process.Load().Done(), ready); err != nil {
		return fmt.Errorf("%s did not become ready: %w\nits log ends:\n%s", filepath.Base(s.program), err, s.Log())
	}
	return nil
}

// retry calls try until it succeeds, abort is closed or patience runs out.
func retry(abort <-chan struct{}, try func(context.Context) error) (last error) {
	_ = wait.PollUntilContextTimeout(wait.ContextForChannel(abort), retryPause, patience, true, func(context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(context.Background(), tryTimeout)
		defer cancel()
		last = try(ctx)
		return last == nil, nil
	})
	return last
}
