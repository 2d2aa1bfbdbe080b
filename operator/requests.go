package operator

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// keepDeleted is how long the request for a deleted object is kept, in case the replica
// that should have reconciled it never did.
const keepDeleted = time.Hour

// requests remembers what a controller has been asked to reconcile. A new term repeats it
// all, since the last holder's retries and RequeueAfters went with it.
type requests struct {
	postOf func(reconcile.Request) int

	mu     sync.Mutex
	byPost map[int]map[reconcile.Request]struct{}
	// living counts the watched objects of each name, of any kind. gone has the names whose
	// last one was deleted, and when.
	living map[reconcile.Request]int
	gone   map[reconcile.Request]time.Time
	swept  time.Time
}

func newRequests(postOf func(reconcile.Request) int) *requests {
	return &requests{
		postOf: postOf, byPost: map[int]map[reconcile.Request]struct{}{},
		living: map[reconcile.Request]int{}, gone: map[reconcile.Request]time.Time{},
	}
}

// remember returns the request's post.
func (r *requests) remember(request reconcile.Request) int {
	index := r.postOf(request)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byPost[index] == nil {
		r.byPost[index] = map[reconcile.Request]struct{}{}
	}
	r.byPost[index][request] = struct{}{}
	return index
}

func (r *requests) of(index int) []reconcile.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := make([]reconcile.Request, 0, len(r.byPost[index]))
	for request := range r.byPost[index] {
		list = append(list, request)
	}
	return list
}

// census is a filter that passes every event, and keeps deleted objects from piling up.
func (r *requests) census() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { r.count(e.Object, 1); return true },
		DeleteFunc: func(e event.DeleteEvent) bool { r.count(e.Object, -1); return true },
	}
}

func (r *requests) count(object client.Object, change int) {
	request, now := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.living[request] += change; r.living[request] > 0 {
		delete(r.gone, request)
		return
	}
	delete(r.living, request)
	r.gone[request] = now
	if now.Sub(r.swept) < keepDeleted/4 {
		return
	}
	r.swept = now
	for request, since := range r.gone {
		if now.Sub(since) > keepDeleted {
			delete(r.gone, request)
			delete(r.byPost[r.postOf(request)], request)
		}
	}
}
