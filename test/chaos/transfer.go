package chaos

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func buildCommand() (string, error) { return testenv.Build("cmd/leasehold") }

// transfer runs the command. Amid other faults it may well not succeed, but it must say so.
func (c *contest) transfer(ctx context.Context, f fault, to *servers) error {
	if c.control() || c.shards > 0 {
		return nil
	}
	command, err := buildCommand()
	if err != nil {
		return err
	}
	args := append([]string{"transfer", "--timeout", (lease / 2).String(), "--wait", f.lasts.String()}, to.flags()...)
	for _, kind := range c.locks {
		args = append(args, "--lock", kind+"/"+c.name)
	}
	if f.target != leader {
		args = append(args, "--to", c.seats[f.target].config.Identity)
	}
	output, err := exec.CommandContext(ctx, command, args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil
	} else if err != nil {
		return fmt.Errorf("leasehold transfer: %w: %s", err, output)
	}
	if strings.Contains(string(output), "now holds") {
		c.transfers.Add(1)
	}
	return nil
}

func (s *servers) flags() []string {
	return []string{"--kubeconfig", s.kubeconfig, "--endpoints", strings.Join(s.etcd.Endpoints(), ","), "--postgres", s.postgres.URL(testenv.PostgresAdmin)}
}
