package operator_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/operator"
)

func TestGatedStandbyIsWarmAndMissesNoEvent(t *testing.T) {
	t.Parallel()
	for name, priorityQueue := range map[string]bool{"priority queue": true, "plain queue": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.options.Controller.UsePriorityQueue = &priorityQueue
			s.options.Controller.ReconciliationTimeout = moment
			s.create("kept", "deleted")
			leader := s.replica()
			first := leader.control(operator.NewGatedController)
			leader.start()
			first.has(s, 0, "kept", "deleted")

			standby, second, heard := s.replica(), new(tally), make(chan string, 9)
			hear := func(object client.Object) bool { heard <- object.GetName(); return true }
			require.NoError(t, operator.NewGatedController(standby.Manager).For(&corev1.ConfigMap{}).WithEventFilter(predicate.Funcs{
				CreateFunc: func(e event.CreateEvent) bool { return hear(e.Object) },
				DeleteFunc: func(e event.DeleteEvent) bool { return hear(e.Object) },
			}).Complete(second))
			standby.start()
			await(s, "the list", heard)
			await(s, "the list", heard)
			require.NoError(t, s.client.Delete(t.Context(), s.object("deleted")))
			await(s, "the deletion", heard)
			s.never("a standby reconciles", func() bool { return len(second.seen()) > 0 })

			leader.stop()
			require.NoError(t, leader.result())
			second.has(s, first.seen()["kept"], "kept", "deleted")
		})
	}
}

func TestGatedControllerSurvivesLossesAndReconcilesEverythingAgain(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*replica){
		"deposed": func(r *replica) { r.lock.Depose() },
		"deleted": func(r *replica) { r.lock.Delete() },
		"cut off": func(r *replica) { r.lock.Hang() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.create("quiet")
			r, seen, terms := s.replica(), new(tally), make(chan *election.Term, 99)
			require.NoError(t, operator.NewGatedController(r.Manager).For(&corev1.ConfigMap{}).Complete(
				reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
					terms <- operator.TermFrom(ctx)
					return seen.Reconcile(ctx, request)
				})))
			r.start(everywhere{newTask()})
			term := await(s, "a Reconcile", terms)

			lose(r)
			await(s, "the term ends", term.Context().Done())
			s.create("meanwhile")
			r.lock.Heal()
			seen.has(s, term.Token(), "quiet", "meanwhile")
			assert.False(t, closed(r.ended)())
		})
	}
}

// stuckReconcile starts a gated controller, and returns the context of a Reconcile that lasts until free is called.
func (r *replica) stuckReconcile() (ctx context.Context, free func()) {
	stuck := newTask()
	stuck.hold = make(chan struct{})
	r.create("stuck")
	require.NoError(r, operator.NewGatedController(r.Manager).For(&corev1.ConfigMap{}).Complete(
		reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, stuck.Start(ctx) })))
	r.start()
	return await(r.site, "the Reconcile", stuck.began), func() { close(stuck.hold) }
}

func TestLockIsKeptUnderGatedReconcile(t *testing.T) {
	s := newSite(t)
	s.options.GracefulShutdownTimeout = new(50 * time.Millisecond)
	r := s.replica()
	ctx, free := r.stuckReconcile()
	r.stop()
	require.ErrorContains(t, r.result(), "grace period")
	s.never("the lock is released", func() bool { return s.lock.Holder() == "" })
	assert.NoError(t, r.GetClient().Create(context.WithoutCancel(ctx), s.object("while-draining")))
	free()
	s.eventually("the lock is released", func() bool { return s.lock.Holder() == "" })
}

func TestGatedReconcileThatIgnoresLossCannotWriteAndEndsStart(t *testing.T) {
	s := newSite(t)
	r := s.replica()
	ctx, free := r.stuckReconcile()
	defer free()
	r.lock.Depose()
	await(s, "the Reconcile is cancelled", ctx.Done())
	assert.ErrorIs(t, r.GetClient().Create(context.WithoutCancel(ctx), s.object("late")), election.ErrLost)
	assert.ErrorIs(t, r.result(), election.ErrOverrun)
}

func TestLossIsFatalBesideWorkThatIsNotGated(t *testing.T) {
	t.Parallel()
	for want, lead := range map[string]func(*replica){
		"task isn't gated":   func(r *replica) { require.NoError(r, r.Add(newTask())) },
		"Elected was called": func(r *replica) { r.Elected() },
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			s.create("one")
			r := s.replica()
			seen := r.control(operator.NewGatedController)
			lead(r)
			r.start()
			seen.has(s, 0, "one")
			r.lock.Depose()
			assert.ErrorIs(t, r.result(), election.ErrLost)
			assert.ErrorContains(t, r.err, want)
		})
	}
}

func TestGatedControllerCanBeAddedLateOrWithElectionOff(t *testing.T) {
	s := newSite(t)
	s.create("one")
	r := s.replica().start()
	await(s, "election", r.Elected())
	r.control(operator.NewGatedController).has(s, 0, "one")

	s.options.LeaderElection = false
	r = s.replica()
	gated, sharded := r.control(operator.NewGatedController), r.control(operator.NewShardedController)
	r.start()
	s.eventually("both reconcile", func() bool { return len(gated.seen())+len(sharded.seen()) == 2 })
}

func TestRequestWhoseTimeRunsOutAtTheGateIsRetried(t *testing.T) {
	s := newSite(t)
	s.create("one")
	r, seen := s.replica(), new(tally)
	c, err := operator.NewGatedController(r.Manager).For(&corev1.ConfigMap{}).Build(seen)
	require.NoError(t, err)
	r.start()
	seen.has(s, 0, "one")
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err = c.Reconcile(expired, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(s.object("one"))})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestBuilderNamesItsMisuse(t *testing.T) {
	s := newSite(t)
	assert.ErrorContains(t, operator.NewGatedController(flavours["stock"](s).Manager).For(&corev1.ConfigMap{}).Complete(new(tally)), "operator.NewManager")
	mgr := s.replica().Manager
	assert.ErrorContains(t, operator.NewGatedController(mgr).For(&corev1.ConfigMap{}).Complete(nil), "Reconciler is nil")
	assert.ErrorContains(t, operator.NewGatedController(mgr).Named("blind").Complete(new(tally)), "no watches")
}
