//go:build linux

package main

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// webhook admits the writes of a shop's locks after a delay.
type webhook struct {
	delay atomic.Int64
	down  atomic.Bool
}

func (s *shop) startWebhook() *webhook {
	hook := new(webhook)
	server.Webhook(s.t, s.namespace, func(context.Context) (int, string) {
		if hook.down.Load() {
			panic(http.ErrAbortHandler)
		}
		time.Sleep(time.Duration(hook.delay.Load()))
		return 0, ""
	})
	return hook
}

func TestDoctorOnADeadWebhook(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 1)
	hook := s.startWebhook()
	assert.Regexp(t, "ok +admission", s.doctor(0, billing+"--observe 0"))

	hook.down.Store(true)
	assert.Regexp(t, `FAULT +admission +a trial update .*failed calling webhook "policy.example.com"`, s.doctor(1, billing+"--observe 0"))
	assert.Regexp(t, `^Nobody leads: .*\n.*policy.example.com(?s:.*)FAULT +admission +a trial create`, s.admin().doctor(1, "--lock configmap/other"))
}

func TestDoctorOnASlowWebhook(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.startWebhook().delay.Store(int64(3 * time.Second))
	assert.Regexp(t, "FAULT +admission +a trial create takes", s.doctor(1, billing+"--leader-election-lease-duration 2s"))
}

func TestDoctorOnAQuotaThatLeavesNoRoomForTheLock(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	none := object{"count/leases.coordination.k8s.io": "0"}
	s.do(http.MethodPost, "resourcequotas", "", object{"metadata": object{"name": "tight"}, "spec": object{"hard": none}}, nil)
	s.do(http.MethodPatch, "resourcequotas", "tight/status", object{"status": object{"hard": none, "used": none}}, nil)
	require.Eventually(t, func() bool { return !server.Admits(s.namespace) }, patience, tick)
	assert.Regexp(t, "FAULT +admission .*quota: tight", s.doctor(1, billing))
}
