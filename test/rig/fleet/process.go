package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Process runs one worker, or a crowd of them. Its Kill leaves proof of death
// for the others, which all run on this host; its Crash leaves none.
type Process struct {
	*proc.Process
	Program Program

	// talking keeps commands, and their answers, in order.
	talking  sync.Mutex
	commands *json.Encoder
	answers  chan worker.Usage

	mu      sync.Mutex
	workers []*Worker
	log     strings.Builder
}

// Launch starts a process with no workers yet. The caller must Kill it.
func Launch(program Program) (*Process, error) {
	path, err := program.Build()
	if err != nil {
		return nil, err
	}
	p := &Process{Program: program, answers: make(chan worker.Usage, 1)}
	cmd := exec.Command(path)
	// Memory is compared at Go's default, whatever the servers are given.
	cmd.Env = append(os.Environ(), "GOGC=100")
	cmd.Stdout, cmd.Stderr = &proc.Lines{Each: p.receive}, &proc.Lines{Each: p.appendLog}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	p.commands = json.NewEncoder(stdin)
	p.Process, err = proc.Start(cmd)
	return p, err
}

func (p *Process) receive(line []byte) error {
	var event worker.Event
	if err := json.Unmarshal(line, &event); err != nil {
		return fmt.Errorf("%s wrote %q: %w", p.Program, bytes.TrimSpace(line), err)
	}
	if event.Kind == worker.Used {
		p.answers <- event.Usage
		return nil
	}
	p.mu.Lock()
	w := p.workers[event.Candidate]
	p.mu.Unlock()
	w.fleet.record(w, event)
	return nil
}

func (p *Process) start(w *Worker, config worker.Config) {
	p.talking.Lock()
	defer p.talking.Unlock()
	p.mu.Lock()
	w.id, p.workers = len(p.workers), append(p.workers, w)
	p.mu.Unlock()
	_ = p.commands.Encode(worker.Command{Start: &config}) // fails only after an exit, which Err reports
}

// Leave shuts the worker down, and leaves the rest of its crowd running.
func (w *Worker) Leave() {
	w.talking.Lock()
	defer w.talking.Unlock()
	_ = w.commands.Encode(worker.Command{Stop: &w.id})
}

// Err is nil while the process runs.
func (p *Process) Err() error {
	if !p.Exited() {
		return nil
	}
	return fmt.Errorf("%s exited (%v):\n%s", p.Program, p.Wait(), p.Log()) //nolint:errorlint // it may be nil
}

// Usage adds what /proc tells of a process, or zeros without it, to its own report.
type Usage struct {
	worker.Usage
	CPUSeconds                          float64
	ResidentBytes, Descriptors, Sockets int
	// ReadBytes includes those from sockets.
	ReadBytes uint64
}

// Usage asks the process, which mustn't be paused. Weighing its memory costs it a garbage collection.
func (p *Process) Usage(weigh bool) (u Usage, err error) {
	system, _ := procfs.NewProc(p.PID())
	stat, _ := system.Stat()
	files, _ := system.FileDescriptorTargets()
	io, _ := system.IO()
	u.ReadBytes = io.RChar
	u.CPUSeconds, u.ResidentBytes, u.Descriptors = stat.CPUTime(), stat.ResidentMemory(), len(files)
	for _, file := range files {
		if strings.HasPrefix(file, "socket:") {
			u.Sockets++
		}
	}
	p.talking.Lock()
	defer p.talking.Unlock()
	_ = p.commands.Encode(worker.Command{Weigh: weigh})
	select {
	case u.Usage = <-p.answers:
		return u, nil
	case <-p.Done():
		return u, p.Err()
	}
}

// Crash kills the process as if it had run on another host.
func (p *Process) Crash() {
	if !p.Exited() {
		_ = p.Pause() // so that it makes no new proof
		p.removeProofs()
	}
	p.Kill()
}

// removeProofs unlinks the files in /dev/shm that the process has locked.
func (p *Process) removeProofs() {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	for _, descriptor := range descriptors {
		if file, _ := os.Readlink(descriptor); strings.HasPrefix(file, "/dev/shm/") {
			info, _ := os.ReadFile(strings.Replace(descriptor, "/fd/", "/fdinfo/", 1))
			if bytes.Contains(info, []byte("FLOCK")) {
				_ = os.Remove(file)
			}
		}
	}
}

// Log returns the standard error so far.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *Process) appendLog(line []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.log.Write(line)
	return err
}
