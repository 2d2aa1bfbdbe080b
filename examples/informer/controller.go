package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const annotation = "example.com/keys"

// countKeys runs until ctx ends.
func countKeys(ctx context.Context, client dynamic.ResourceInterface) error {
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}, new(unstructured.Unstructured), 0)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	enqueue := func(object any) { queue.Add(cache.MetaObjectToName(object.(metav1.Object)).String()) }
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	}); err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		defer queue.ShutDown()
		log.Print("starting the informer")
		informer.RunWithContext(ctx)
	})
	for key, over := queue.Get(); !over && ctx.Err() == nil; key, over = queue.Get() {
		if err := reconcile(ctx, client, informer.GetStore(), key); err != nil {
			log.Printf("will retry %s: %v", key, err)
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
		queue.Done(key)
	}
	return nil
}

func reconcile(ctx context.Context, client dynamic.ResourceInterface, store cache.Store, key string) error {
	cached, exists, err := store.GetByKey(key)
	if !exists {
		return err
	}
	object := cached.(*unstructured.Unstructured)
	data, _, err := unstructured.NestedStringMap(object.Object, "data")
	count := strconv.Itoa(len(data))
	if err != nil || object.GetAnnotations()[annotation] == count {
		return err
	}
	// While the term has lapsed, this waits at the gate.
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, count)
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil {
		log.Printf("annotated %s with %s=%s", key, annotation, count)
	}
	return err
}
