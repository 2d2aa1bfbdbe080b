//go:build clientgo38

package main

import (
	"context"
	"net/http"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/test/rig/clientgo38/leaderelection"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func elect(ctx context.Context, c *worker.Candidate, lock resourcelock.Interface, work func(term context.Context, leading func() bool)) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: c.Tuned, Recovery: &leaderelection.RecoveryConfig{},
		LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	gate := elector.WriteGate()(sink{})
	elector.RegisterPausable(&openings{shut: func() {}, work: func(term context.Context) {
		work(term, func() bool {
			_, err := gate.RoundTrip(&http.Request{Method: http.MethodPost})
			return err == nil && term.Err() == nil
		})
	}})
	if elector.Run(ctx); ctx.Err() == nil {
		c.Restarted()
	}
	return nil
}

// openings makes a term of each time that the gate is open. The elector orders its calls.
type openings struct {
	work func(term context.Context)
	shut context.CancelFunc
}

func (o *openings) Pause() { o.shut() }

func (o *openings) Resume() {
	var term context.Context
	term, o.shut = context.WithCancel(context.Background())
	go o.work(term)
}

// sink takes the writes that pass the gate, and sends nothing.
type sink struct{}

func (sink) RoundTrip(*http.Request) (*http.Response, error) { return new(http.Response), nil }
