//go:build clientgo38

package conformance

import (
	"context"

	rl "k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
	le38 "github.com/leasehold/leasehold/test/rig/clientgo38/leaderelection"
)

func init() {
	electors[38] = func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le38.RunOrDie(ctx, config38(c, lock, work))
	}
	runGated = func(ctx context.Context, api *api, lock rl.Interface, work func(context.Context)) {
		config := config38(api.config, lock, work)
		config.Recovery = &le38.RecoveryConfig{}
		elector, err := le38.NewLeaderElector(config)
		if err != nil {
			panic(err)
		}
		elector.RegisterPausable(gateLog{api})
		elector.Run(ctx)
	}
}

func config38(c clientgo.Config, lock rl.Interface, work func(context.Context)) le38.LeaderElectionConfig {
	return le38.LeaderElectionConfig{
		Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
		ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le38.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
	}
}

// gateLog is told as the WriteGate shuts and opens.
type gateLog struct{ *api }

func (g gateLog) Pause()  { g.SetGate(false) }
func (g gateLog) Resume() { g.SetGate(true) }
