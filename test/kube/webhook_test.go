package kube_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

const webhookMessage = "against company policy"

// webhook is asked by the API server about each write of a lock in one namespace.
type webhook struct {
	// stallOnce delays the next review alone.
	delay, stallOnce atomic.Int64
	refuseWith       atomic.Int32
	reviews          atomic.Int64
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review struct{ Request struct{ UID string } }
	_ = json.NewDecoder(r.Body).Decode(&review)
	select {
	case <-time.After(time.Duration(h.delay.Load() + h.stallOnce.Swap(0))):
	case <-r.Context().Done():
		return
	}
	h.reviews.Add(1)
	response := object{"uid": review.Request.UID, "allowed": true}
	if code := h.refuseWith.Load(); code != 0 {
		response["allowed"], response["status"] = false, object{"code": code, "message": webhookMessage}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

// startWebhook returns once the server consults the webhook. The place must be isolated.
func (p place) startWebhook() *webhook {
	t, hook := p.t, new(webhook)
	pair, err := server.CA.Issue("webhook")
	require.NoError(t, err)
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	require.NoError(t, err)
	authority, err := os.ReadFile(server.CA.File)
	require.NoError(t, err)

	s := httptest.NewUnstartedServer(hook)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)

	require.NoError(t, server.Do(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", object{
		"metadata": object{"name": p.namespace},
		"webhooks": []object{{
			"name": "policy.example.com", "sideEffects": "None", "admissionReviewVersions": []string{"v1"}, "timeoutSeconds": 30,
			"clientConfig":      object{"url": s.URL, "caBundle": authority},
			"namespaceSelector": object{"matchLabels": object{"kubernetes.io/metadata.name": p.namespace}},
			"rules": []object{{
				"apiGroups": []string{"*"}, "apiVersions": []string{"*"},
				"operations": []string{"CREATE", "UPDATE"}, "resources": []string{"leases", "configmaps"},
			}},
		}},
	}, nil))
	eventually(t, "the webhook is in force", func() bool {
		probe := newPlace(t, p.kind)
		probe.namespace = p.namespace
		return probe.create(object{}) == nil && hook.reviews.Load() > 0
	})
	return hook
}
