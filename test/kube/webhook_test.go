package kube_test

import (
	"context"
	"sync/atomic"
	"time"
)

const webhookMessage = "against company policy"

// webhook is asked by the API server about each write of a lock in one namespace.
type webhook struct {
	// stallOnce delays the next review alone.
	delay, stallOnce atomic.Int64
	refuseWith       atomic.Int32
}

// startWebhook needs an isolated place.
func (p place) startWebhook() *webhook {
	hook := new(webhook)
	server.Webhook(p.t, p.namespace, func(ctx context.Context) (int, string) {
		select {
		case <-time.After(time.Duration(hook.delay.Load() + hook.stallOnce.Swap(0))):
		case <-ctx.Done():
		}
		return int(hook.refuseWith.Load()), webhookMessage
	})
	return hook
}
