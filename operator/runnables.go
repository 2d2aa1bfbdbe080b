package operator

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// controller-runtime sorts runnables by these two, and exports neither.
type (
	cacheOwner interface{ GetCache() cache.Cache }
	warmer     interface{ Warmup(context.Context) error }
)

func needsElection(r manager.Runnable) bool {
	switch r := r.(type) {
	case cacheOwner, webhook.Server:
		return false
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	}
	return true
}

// Add leaves starting, stopping and errors to the stock manager, which believes that it leads.
func (m *electedManager) Add(r manager.Runnable) error {
	if r == nil {
		return errors.New("operator: the runnable is nil")
	}
	if !needsElection(r) {
		return m.Manager.Add(r)
	}
	m.mu.Lock()
	m.mortal = fmt.Sprintf("a %T isn't gated, and can't be started twice", r)
	m.mu.Unlock()
	return m.Manager.Add(leaderOnly{r, &m.posts[leadPost]})
}

// leaderOnly runs a runnable as one step of a term, which keeps the lock from being released under it.
type leaderOnly struct {
	runnable manager.Runnable
	lead     *post
}

func (l leaderOnly) Start(ctx context.Context) (err error) {
	l.lead.do(ctx, func(ctx context.Context) {
		// One that returns early may have left goroutines that use its context.
		if err = l.runnable.Start(ctx); err == nil {
			<-ctx.Done()
		}
	})
	return err
}

func (l leaderOnly) Warmup(ctx context.Context) error { return warmUp(ctx, l.runnable) }

func warmUp(ctx context.Context, r manager.Runnable) error {
	if w, ok := r.(warmer); ok {
		return w.Warmup(ctx)
	}
	return nil
}
