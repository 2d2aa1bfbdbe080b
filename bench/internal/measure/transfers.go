package measure

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Transfers is what the command of that name does to one election.
type Transfers struct {
	Contender  Contender
	Candidates int
	// Named and Any are the gaps between two leaders' work, with and without --to.
	Named, Any Quantiles
	// Command is from its start to its exit.
	Command Quantiles
}

// Transferable contenders are ours, with a watch.
func (c Contender) Transferable() bool { return c.Ours() && !c.Gated && !c.Basic }

// ByTransfer moves each contender's lock among crowds that aren't large.
func (r *Rig) ByTransfer(ctx context.Context) (all []*Transfers, err error) {
	command, err := testenv.Build("cmd/leasehold")
	if err != nil {
		return nil, err
	}
	for _, size := range slices.DeleteFunc(slices.Clone(r.Candidates), func(size int) bool { return size >= large }) {
		jobs := r.jobs(ctx)
		for _, c := range r.Contenders {
			t := &Transfers{Contender: c, Candidates: size}
			all = append(all, t)
			jobs.start(c, func(ctx context.Context) error {
				return r.inProcessOf(ctx, r.tenant, &Cost{Contender: c}, func(ctx context.Context, process *fleet.Process, newLock func() worker.Config, _ *Cost) error {
					return r.transferAmong(ctx, command, process, newLock(), t)
				})
			})
		}
		if err := jobs.wait(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *Rig) transferAmong(ctx context.Context, command string, process *fleet.Process, candidate worker.Config, t *Transfers) error {
	election, err := r.gather(ctx, process, candidate, t.Candidates)
	if err != nil {
		return err
	}
	kubeconfig, err := r.kube.Kubeconfig(r.credentials(t.Contender), r.namespace)
	if err != nil {
		return err
	}
	flags := []string{"transfer", "--kubeconfig", kubeconfig, "--endpoints", r.etcd.Members[0].Addr}
	for _, lock := range candidate.Locks {
		flags = append(flags, "--lock", lock.Kind+"/"+lock.Name)
	}
	var named, unnamed, took []time.Duration
	for i := range r.Handovers {
		proc.Sleep(ctx, r.Timings.RetryPeriod/2)
		leader, _, err := r.awaitTerm(ctx, election, 0)
		if err != nil {
			return err
		}
		args, gaps := flags, &unnamed
		if all := election.Workers(); i%2 == 0 {
			args, gaps = slices.Concat(flags, []string{"--to", all[(slices.Index(all, leader)+1)%len(all)].Name}), &named
		}
		began := history.Now()
		if said, err := exec.CommandContext(ctx, command, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("leasehold transfer: %w: %s", err, said)
		}
		took = append(took, history.Now()-began)
		_, next, err := r.awaitTerm(ctx, election, began)
		if err != nil {
			return err
		}
		terms := election.History()
		*gaps = append(*gaps, next.Start-terms[slices.Index(terms, next)-1].End)
	}
	t.Named, t.Any, t.Command = quantilesOf(named), quantilesOf(unnamed), quantilesOf(took)
	return election.History().Check()
}
