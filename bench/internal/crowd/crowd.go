// Package crowd runs a host process and records who worked when in its elections.
package crowd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Build returns the path of a library's host program.
func Build(library fleet.Program) (string, error) {
	switch library {
	case fleet.ClientGo:
		return testenv.Build("bench/hosts/clientgo")
	case fleet.ClientGoOld:
		return testenv.BuildIn("bench/v0.23", "github.com/leasehold/leasehold/bench/hosts/clientgo")
	default:
		return testenv.Build("bench/hosts/" + string(library))
	}
}

// Crowd is one host process. The caller must Kill it.
type Crowd struct {
	*proc.Process
	stderr  bytes.Buffer
	answers chan host.Event

	sending  sync.Mutex
	commands *json.Encoder

	mu sync.Mutex
	// elections holds the election of each candidate, at its ID less one.
	elections []*Election
}

// Start starts a library's host, with no candidates yet.
func Start(library fleet.Program) (*Crowd, error) {
	path, err := Build(library)
	if err != nil {
		return nil, err
	}
	c := &Crowd{answers: make(chan host.Event, 1)}
	cmd := exec.Command(path)
	// Memory is compared at Go's default, whatever the servers are given.
	cmd.Env = append(os.Environ(), "GOGC=100")
	cmd.Stdout, cmd.Stderr = &proc.Lines{Each: c.receive}, &c.stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	c.commands = json.NewEncoder(stdin)
	c.Process, err = proc.Start(cmd)
	return c, err
}

func (c *Crowd) receive(line []byte) error {
	var event host.Event
	if err := json.Unmarshal(line, &event); err != nil {
		return err
	}
	if event.Work == nil {
		c.answers <- event
		return nil
	}
	c.mu.Lock()
	election := c.elections[event.Work.ID-1]
	c.mu.Unlock()
	election.record(event.Work)
	return nil
}

// send fails only if the process has exited, which Err reports.
func (c *Crowd) send(command host.Command) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.commands.Encode(command)
}

// Err is nil while the process runs.
func (c *Crowd) Err() error {
	if !c.Exited() {
		return nil
	}
	return fmt.Errorf("a host exited: %w\n%s", c.Wait(), &c.stderr)
}

// Traffic returns what the process has sent so far. It must not overlap with Memory.
func (c *Crowd) Traffic(ctx context.Context) (host.Traffic, error) {
	event, err := c.ask(ctx, host.Command{Count: true})
	if err != nil {
		return host.Traffic{}, err
	}
	return *event.Traffic, nil
}

// Memory collects the process's garbage and returns what is left.
func (c *Crowd) Memory(ctx context.Context) (host.Memory, error) {
	event, err := c.ask(ctx, host.Command{Weigh: true})
	if err != nil {
		return host.Memory{}, err
	}
	return *event.Memory, nil
}

func (c *Crowd) ask(ctx context.Context, command host.Command) (host.Event, error) {
	c.send(command)
	select {
	case event := <-c.answers:
		return event, nil
	case <-c.Done():
		return host.Event{}, c.Err()
	case <-ctx.Done():
		return host.Event{}, context.Cause(ctx)
	}
}
