//go:build linux

package main

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// webhook admits the writes of a shop's locks after a delay.
type webhook struct {
	delay, reviews atomic.Int64
	down           atomic.Bool
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.down.Load() {
		panic(http.ErrAbortHandler)
	}
	var review struct{ Request struct{ UID string } }
	_ = json.NewDecoder(r.Body).Decode(&review)
	h.reviews.Add(1)
	time.Sleep(time.Duration(h.delay.Load()))
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{
		"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": object{"uid": review.Request.UID, "allowed": true},
	})
}

// startWebhook returns once the server consults the webhook, which fails closed.
func (s *shop) startWebhook() *webhook {
	pair, err := server.CA.Issue("webhook-" + s.namespace)
	require.NoError(s.t, err)
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	require.NoError(s.t, err)
	authority, err := os.ReadFile(server.CA.File)
	require.NoError(s.t, err)
	hook := new(webhook)
	endpoint := httptest.NewUnstartedServer(hook)
	endpoint.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	endpoint.StartTLS()
	s.t.Cleanup(endpoint.Close)

	require.NoError(s.t, server.Do(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", object{
		"metadata": object{"name": s.namespace},
		"webhooks": []object{{
			"name": "policy.example.com", "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": []string{"v1"}, "timeoutSeconds": 30,
			"clientConfig":      object{"url": endpoint.URL, "caBundle": authority},
			"namespaceSelector": object{"matchLabels": object{"kubernetes.io/metadata.name": s.namespace}},
			"rules": []object{{
				"apiGroups": []string{"*"}, "apiVersions": []string{"*"},
				"operations": []string{"CREATE", "UPDATE"}, "resources": []string{"leases", "configmaps"},
			}},
		}},
	}, nil))
	require.Eventually(s.t, func() bool { return s.admits() && hook.reviews.Load() > 0 }, patience, tick)
	return hook
}

func (s *shop) admits() bool {
	return server.Do(http.MethodPost, testenv.Path("leases", s.namespace, "")+"?dryRun=All", object{"metadata": object{"name": "probe"}}, nil) == nil
}

func TestDoctorOnADeadWebhook(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 1)
	hook := s.startWebhook()
	assert.Regexp(t, "ok +admission", s.doctor(0, billing))

	hook.down.Store(true)
	assert.Regexp(t, `FAULT +admission +a trial update .*failed calling webhook "policy.example.com"`, s.doctor(1, billing))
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
	require.Eventually(t, func() bool { return !s.admits() }, patience, tick)
	assert.Regexp(t, "FAULT +admission .*quota: tight", s.doctor(1, billing))
}
