package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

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

	mu      sync.Mutex
	process *proc.Process
	paused  bool
}

// launch starts the process unless it is running.
func (s *server) launch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil && !s.process.Exited() {
		return nil
	}
	log, err := os.OpenFile(s.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.program, s.args...)
	cmd.Stdout, cmd.Stderr = log, log
	s.paused = false
	s.process, err = proc.Start(cmd)
	return err
}

// Stop shuts the server down, by force if that takes over five seconds.
func (s *server) Stop() {
	if process, _ := s.state(); process != nil {
		process.Stop(stopGrace)
	}
}

// Kill ends the server at once.
func (s *server) Kill() {
	if process, _ := s.state(); process != nil {
		process.Kill()
	}
}

// Pause freezes the server. Its connections stay open and silent.
func (s *server) Pause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = true
	return s.process.Pause()
}

// Resume undoes Pause.
func (s *server) Resume() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = false
	return s.process.Resume()
}

// Running reports whether the server is neither stopped nor paused.
func (s *server) Running() bool {
	process, paused := s.state()
	return process != nil && !process.Exited() && !paused
}

// Log returns the end of the server's log.
func (s *server) Log() string {
	log, err := os.ReadFile(s.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTail):])
}

func (s *server) state() (process *proc.Process, paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process, s.paused
}

// awaitReady polls ready, and gives up early if the process exits.
func (s *server) awaitReady(ready func(context.Context) error) error {
	process, _ := s.state()
	if err := retry(process.Done(), ready); err != nil {
		return fmt.Errorf("%s did not become ready: %w\nits log ends:\n%s", filepath.Base(s.program), err, s.Log())
	}
	return nil
}

// retry calls try until it succeeds, abort is closed or patience runs out.
func retry(abort <-chan struct{}, try func(context.Context) error) error {
	deadline := time.After(patience)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), tryTimeout)
		err := try(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-abort:
			return err
		case <-deadline:
			return err
		case <-time.After(retryPause):
		}
	}
}
