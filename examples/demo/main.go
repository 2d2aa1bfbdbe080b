// Command demo starts a real etcd and three replicas of ../billing, and takes
// them through an election, a clean handover, a kill and a partition.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func main() {
	lease := flag.Duration("lease", 15*time.Second, "the replicas' LeaseDuration")
	verbose := flag.Bool("v", false, "also show the replicas' logs")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *lease, *verbose)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, lease time.Duration, verbose bool) error {
	fmt.Fprintln(out, "Building etcd and examples/billing, which takes a minute or two the first time.")
	program, err := testenv.Build("examples/billing")
	if err != nil {
		return err
	}
	etcd, err := testenv.StartEtcd(testenv.EtcdOptions{})
	if err != nil {
		return err
	}
	defer etcd.Close()
	s := &stage{out: out, verbose: verbose, program: program, etcd: etcd.Members[0].Addr, lease: lease, began: time.Now()}
	defer s.close()
	fmt.Fprintf(out, "etcd serves on %s. The lease lasts %v. The leader issues an invoice every %v.\n", s.etcd, lease, invoiceEvery)

	for i, act := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Election: three replicas start", s.elect},
		{"Clean handover: the leader finishes its work, then releases the lock", s.handOver},
		{"Kill: replicas on the same host have proof of death, and need not wait", s.kill},
		{"Partition: the leader stops by itself before the others' wait is over", s.partition},
	} {
		s.print("\n%d. %s\n", i+1, act.title)
		if err := act.play(ctx); err != nil {
			return err
		}
	}
	s.close()
	if err := s.terms.Check(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%d invoices in %d terms: never two replicas at work, and the tokens only rose.\n", s.invoices, len(s.terms))
	return nil
}

func (s *stage) elect(ctx context.Context) error {
	for range 3 {
		if err := s.startReplica(); err != nil {
			return err
		}
	}
	return s.awaitNextTerm(ctx)
}

func (s *stage) handOver(ctx context.Context) error {
	s.say("SIGTERM to %s", s.leader.name)
	if err := s.leader.Terminate(); err != nil {
		return err
	}
	return s.replaceLeader(ctx)
}

func (s *stage) kill(ctx context.Context) error {
	s.say("SIGKILL to %s", s.leader.name)
	s.leader.Kill()
	return s.replaceLeader(ctx)
}

func (s *stage) replaceLeader(ctx context.Context) error {
	if err := s.awaitNextTerm(ctx); err != nil {
		return err
	}
	if err := s.startReplica(); err != nil {
		return err
	}
	return pause(ctx, time.Second)
}

func (s *stage) partition(ctx context.Context) error {
	old := s.leader
	s.say("%s is cut off from etcd; this takes a lease duration", old.name)
	old.wire.Cut()
	if err := s.awaitNextTerm(ctx); err != nil {
		return err
	}
	s.say("the partition heals")
	old.wire.Heal()
	return pause(ctx, 2*time.Second)
}

func pause(ctx context.Context, d time.Duration) error {
	proc.Sleep(ctx, d)
	return context.Cause(ctx)
}
