package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Worker is one process of a fleet. Its Kill leaves proof of death for the
// others, which all run on this host; its Crash leaves none.
type Worker struct {
	*proc.Process
	// Name is unique in the fleet, and is the identity unless the configuration gave one.
	Name    string
	Program Program
	// Config is as given to Start, so that it can start a replacement.
	Config worker.Config

	fleet *Fleet
	// Guarded by fleet.mu.
	term, span int
	usage      worker.Usage
	log        strings.Builder
}

// Start starts a worker, and returns once it campaigns and can be shut down cleanly.
func (f *Fleet) Start(program Program, config worker.Config) (*Worker, error) {
	path, err := program.Build()
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	f.started++
	w := &Worker{Name: fmt.Sprint(program, "-", f.started), Program: program, Config: config, fleet: f}
	f.mu.Unlock()
	config.Identity = cmp.Or(config.Identity, w.Name)
	argument, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}

	running, launched := make(chan struct{}), make(chan struct{})
	markRunning := sync.OnceFunc(func() { close(running) })
	cmd := exec.Command(path, string(argument))
	cmd.Stderr = &proc.Lines{Each: w.appendLog}
	cmd.Stdout = &proc.Lines{Each: func(line []byte) error {
		var event worker.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("%s wrote %q: %w", w.Name, bytes.TrimSpace(line), err)
		}
		<-launched
		f.record(w, event)
		markRunning()
		return nil
	}}
	if w.Process, err = proc.Start(cmd); err != nil {
		return nil, err
	}
	f.mu.Lock()
	f.workers = append(f.workers, w)
	f.mu.Unlock()
	close(launched)
	select {
	case <-running:
		return w, nil
	case <-w.Done():
		return nil, fmt.Errorf("%s exited at once: %w\n%s", w.Name, w.Wait(), w.Log())
	}
}

// Crash kills the worker as if it had run on another host.
func (w *Worker) Crash() {
	if !w.Exited() {
		_ = w.Pause() // so that it makes no new proof
		w.removeProofs()
	}
	w.Kill()
}

// removeProofs unlinks the files in /dev/shm that the worker has locked.
func (w *Worker) removeProofs() {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", w.PID()))
	for _, descriptor := range descriptors {
		if file, _ := os.Readlink(descriptor); strings.HasPrefix(file, "/dev/shm/") {
			info, _ := os.ReadFile(strings.Replace(descriptor, "/fd/", "/fdinfo/", 1))
			if bytes.Contains(info, []byte("FLOCK")) {
				_ = os.Remove(file)
			}
		}
	}
}

// Usage returns the worker's latest report, which is at most a second old while it runs.
func (w *Worker) Usage() worker.Usage {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	return w.usage
}

// Log returns the worker's standard error so far.
func (w *Worker) Log() string {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	return w.log.String()
}

func (w *Worker) appendLog(line []byte) error {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	_, err := w.log.Write(line)
	return err
}
