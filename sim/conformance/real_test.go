package conformance

import (
	"context"

	le23 "client-go.test/minor23/tools/leaderelection"
	rl23 "client-go.test/minor23/tools/leaderelection/resourcelock"
	le26 "client-go.test/minor26/tools/leaderelection"
	rl26 "client-go.test/minor26/tools/leaderelection/resourcelock"
	le27 "client-go.test/minor27/tools/leaderelection"
	rl27 "client-go.test/minor27/tools/leaderelection/resourcelock"
	le30 "client-go.test/minor30/tools/leaderelection"
	le32 "client-go.test/minor32/tools/leaderelection"
	le34 "client-go.test/minor34/tools/leaderelection"
	le37 "k8s.io/client-go/tools/leaderelection"
	rl "k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

// electors has the first release of each behaviour that the model tells apart.
// v0.31 needs API types that are gone; it renews as v0.30 and releases as v0.32.
// The types of each are its own, so the calls can't be shared.
var electors = map[int]func(context.Context, clientgo.Config, rl.Interface, func(context.Context)){
	23: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le23.RunOrDie(ctx, le23.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le23.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	26: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le26.RunOrDie(ctx, le26.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le26.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	27: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le27.RunOrDie(ctx, le27.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le27.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	30: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le30.RunOrDie(ctx, le30.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le30.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	32: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le32.RunOrDie(ctx, le32.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le32.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	34: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le34.RunOrDie(ctx, le34.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le34.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
	37: func(ctx context.Context, c clientgo.Config, lock rl.Interface, work func(context.Context)) {
		le37.RunOrDie(ctx, le37.LeaderElectionConfig{
			Lock: lock, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod,
			ReleaseOnCancel: c.ReleaseOnCancel, Callbacks: le37.LeaderCallbacks{OnStartedLeading: work, OnStoppedLeading: func() {}},
		})
	},
}

// realLock returns the release's own lock, or from v0.30 on the newest, which
// does the same.
func realLock(version int, kind string, api *api) (rl.Interface, error) {
	core, coordination := coreClient{api: api}, coordinationClient{api: api}
	switch version {
	case 23:
		lock, err := rl23.New(kind, "ns", "lock", core, coordination, rl23.ResourceLockConfig{Identity: identity})
		return oldLock[rl23.LeaderElectionRecord]{lock}, err
	case 26:
		lock, err := rl26.New(kind, "ns", "lock", core, coordination, rl26.ResourceLockConfig{Identity: identity})
		return oldLock[rl26.LeaderElectionRecord]{lock}, err
	case 27:
		lock, err := rl27.New(kind, "ns", "lock", core, coordination, rl27.ResourceLockConfig{Identity: identity})
		return oldLock[rl27.LeaderElectionRecord]{lock}, err
	}
	return rl.New(kind, "ns", "lock", core, coordination, rl.ResourceLockConfig{Identity: identity})
}

type oldRecord interface {
	rl23.LeaderElectionRecord | rl26.LeaderElectionRecord | rl27.LeaderElectionRecord
}

type lockOf[R oldRecord] interface {
	Get(context.Context) (*R, []byte, error)
	Create(context.Context, R) error
	Update(context.Context, R) error
	RecordEvent(string)
	Identity() string
	Describe() string
}

// oldLock carries records between an old lock and the newest interface, which is
// the one that every elector here is compiled against.
type oldLock[R oldRecord] struct{ lockOf[R] }

func (l oldLock[R]) Get(ctx context.Context) (*rl.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.lockOf.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	r := rl23.LeaderElectionRecord(*record)
	return &rl.LeaderElectionRecord{
		HolderIdentity: r.HolderIdentity, LeaseDurationSeconds: r.LeaseDurationSeconds,
		AcquireTime: r.AcquireTime, RenewTime: r.RenewTime, LeaderTransitions: r.LeaderTransitions,
	}, raw, nil
}

func (l oldLock[R]) Create(ctx context.Context, r rl.LeaderElectionRecord) error {
	return l.lockOf.Create(ctx, older[R](r))
}

func (l oldLock[R]) Update(ctx context.Context, r rl.LeaderElectionRecord) error {
	return l.lockOf.Update(ctx, older[R](r))
}

func older[R oldRecord](r rl.LeaderElectionRecord) R {
	return R(rl23.LeaderElectionRecord{
		HolderIdentity: r.HolderIdentity, LeaseDurationSeconds: r.LeaseDurationSeconds,
		AcquireTime: r.AcquireTime, RenewTime: r.RenewTime, LeaderTransitions: r.LeaderTransitions,
	})
}
