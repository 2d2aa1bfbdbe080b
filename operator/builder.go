package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/leasehold/leasehold/election/shards"
)

// Builder builds a gated or sharded controller. Its methods are those of controller-runtime's builder.
type Builder struct {
	stock *builder.Builder
	gated *gatedReconciler
	err   error
}

// NewGatedController is ctrl.NewControllerManagedBy for a controller that runs on every replica,
// and reconciles on the leader. Each term begins by reconciling everything. A Reconcile is
// cancelled when its term ends, and the lock is not released under it.
//
// mgr must come from NewManager.
func NewGatedController(mgr manager.Manager) *Builder {
	return newBuilder(mgr, false)
}

func newBuilder(mgr manager.Manager, sharded bool) *Builder {
	m, ok := mgr.(*electedManager)
	if !ok {
		return &Builder{
			stock: builder.ControllerManagedBy(mgr),
			err:   fmt.Errorf("operator: a gated or sharded controller needs the manager that operator.NewManager returned, not a %T", mgr),
		}
	}
	var err error
	postOf := func(reconcile.Request) int { return leadPost }
	if sharded {
		err = m.useShards()
		postOf = func(request reconcile.Request) int { return shards.Of(request.String(), len(m.posts)) }
	}
	g := &gatedReconciler{posts: m.posts, requests: newRequests(postOf), synced: make(chan struct{})}
	// The census is the first filter, so that it sees what the others drop.
	return &Builder{gated: g, err: err, stock: builder.ControllerManagedBy(gatingManager{m, g}).WithEventFilter(g.requests.census())}
}

// For is [builder.TypedBuilder.For].
func (b *Builder) For(object client.Object, options ...builder.ForOption) *Builder {
	b.stock.For(object, options...)
	return b
}

// Owns is [builder.TypedBuilder.Owns].
func (b *Builder) Owns(object client.Object, options ...builder.OwnsOption) *Builder {
	b.stock.Owns(object, options...)
	return b
}

// Watches is [builder.TypedBuilder.Watches].
func (b *Builder) Watches(object client.Object, h handler.EventHandler, options ...builder.WatchesOption) *Builder {
	b.stock.Watches(object, h, options...)
	return b
}

// WatchesMetadata is [builder.TypedBuilder.WatchesMetadata].
func (b *Builder) WatchesMetadata(object client.Object, h handler.EventHandler, options ...builder.WatchesOption) *Builder {
	b.stock.WatchesMetadata(object, h, options...)
	return b
}

// WatchesRawSource is [builder.TypedBuilder.WatchesRawSource].
func (b *Builder) WatchesRawSource(src source.Source) *Builder {
	b.stock.WatchesRawSource(src)
	return b
}

// WithEventFilter is [builder.TypedBuilder.WithEventFilter].
func (b *Builder) WithEventFilter(p predicate.Predicate) *Builder {
	b.stock.WithEventFilter(p)
	return b
}

// WithOptions is [builder.TypedBuilder.WithOptions]. NeedLeaderElection has no effect.
func (b *Builder) WithOptions(options controller.Options) *Builder {
	options.EnableWarmup = nil
	b.stock.WithOptions(options)
	return b
}

// WithLogConstructor is [builder.TypedBuilder.WithLogConstructor].
func (b *Builder) WithLogConstructor(construct func(*reconcile.Request) logr.Logger) *Builder {
	b.stock.WithLogConstructor(construct)
	return b
}

// Named is [builder.TypedBuilder.Named].
func (b *Builder) Named(name string) *Builder {
	b.stock.Named(name)
	return b
}

// Complete is [builder.TypedBuilder.Complete].
func (b *Builder) Complete(r reconcile.Reconciler) error {
	_, err := b.Build(r)
	return err
}

// Build is [builder.TypedBuilder.Build].
func (b *Builder) Build(r reconcile.Reconciler) (controller.Controller, error) {
	switch {
	case b.err != nil:
		return nil, b.err
	case r == nil:
		return nil, errors.New("operator: the Reconciler is nil")
	}
	b.err = errors.New("operator: a Builder builds one controller; make another for the next")
	b.gated.reconciler = r
	return b.stock.Build(b.gated)
}

// gatingManager is the manager as the stock builder sees it: one that runs the controller
// on every replica.
type gatingManager struct {
	*electedManager
	gated *gatedReconciler
}

// GetControllerOptions asks for warm-up, whose return is the only sign that the sources have synced.
func (m gatingManager) GetControllerOptions() config.Controller {
	options := m.electedManager.GetControllerOptions()
	options.EnableWarmup = new(true)
	return options
}

func (m gatingManager) Add(r manager.Runnable) error {
	if err := r.(controller.Controller).Watch(source.Func(m.gated.takeQueue)); err != nil {
		return err
	}
	m.mu.Lock()
	m.controllers = append(m.controllers, m.gated)
	m.mu.Unlock()
	return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := warmUp(ctx, r); err != nil {
			return err
		}
		close(m.gated.synced)
		return r.Start(ctx)
	}))
}
