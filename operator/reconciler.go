package operator

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// gatedReconciler reconciles the requests whose post this replica holds. It passes the others
// over, because waiting would tie up a worker and run down ReconciliationTimeout.
type gatedReconciler struct {
	reconciler reconcile.Reconciler
	posts      []post
	requests   *requests
	queue      atomic.Pointer[queue]
	// synced is closed once the controller's caches are.
	synced chan struct{}
}

func (g *gatedReconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	called := false
	g.posts[g.requests.remember(request)].doIfHeld(ctx, func(ctx context.Context) {
		called = true
		result, err = g.reconciler.Reconcile(ctx, request)
	})
	// ReconciliationTimeout ran out in a pause. The term may go on, and so not queue the request again.
	if !called && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return result, ctx.Err()
	}
	return result, err
}

// takeQueue is a source, since only those are shown the queue.
func (g *gatedReconciler) takeQueue(_ context.Context, q queue) error {
	g.queue.Store(&q)
	return nil
}

// requeue queues a post's requests behind fresh events, as a controller that starts does.
func (g *gatedReconciler) requeue(index int) {
	requests := g.requests.of(index)
	if len(requests) == 0 {
		return
	}
	// A controller starts its sources before its workers, and gives them a priority queue
	// whichever kind it was configured with.
	q := (*g.queue.Load()).(priorityqueue.PriorityQueue[reconcile.Request])
	q.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requests...)
}
