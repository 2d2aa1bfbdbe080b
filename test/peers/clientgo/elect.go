//go:build !clientgo38

package main

import (
	"context"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/test/rig/worker"
)

func elect(ctx context.Context, c *worker.Candidate, lock resourcelock.Interface, work func(term context.Context, leading func() bool)) error {
	lead := func(term context.Context) {
		// A shutdown ends the term's context too, so a drain can't go by it.
		work(term, func() bool { return term.Err() == nil || ctx.Err() != nil })
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: c.Tuned,
		LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	})
	if err == nil {
		elector.Run(ctx)
	}
	return err
}
