package operator

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestOnlyLongDeletedObjectsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRequests(func(reconcile.Request) int { return leadPost })
		object := func(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}} }
		create := func(names ...string) {
			for _, name := range names {
				assert.True(t, r.census().Create(event.CreateEvent{Object: object(name)}))
				var request reconcile.Request
				request.Name = name
				r.remember(request)
			}
		}
		remove := func(names ...string) {
			for _, name := range names {
				assert.True(t, r.census().Delete(event.DeleteEvent{Object: object(name)}))
			}
		}
		create("living", "namesake", "namesake", "reborn", "old", "recent")
		remove("namesake", "reborn", "old")
		create("reborn")
		time.Sleep(keepDeleted + time.Second)
		remove("recent")

		var names []string
		for _, request := range r.of(leadPost) {
			names = append(names, request.Name)
		}
		assert.ElementsMatch(t, []string{"living", "namesake", "reborn", "recent"}, names)
		assert.Len(t, r.gone, 1)
	})
}
