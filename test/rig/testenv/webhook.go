package testenv

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Webhook has review judge each write of a lock in namespace, and returns once the server
// consults it. Review returns zero to admit the write, or a status code and a message.
func (k *Kube) Webhook(t testing.TB, namespace string, review func(context.Context) (int, string)) {
	stop, err := k.StartWebhook(namespace, review)
	t.Cleanup(stop)
	require.NoError(t, err)
}

// StartWebhook is Webhook outside a test. The caller must call stop, even after an error.
func (k *Kube) StartWebhook(namespace string, review func(context.Context) (int, string)) (stop func(), err error) {
	var consulted atomic.Bool
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Request struct{ UID string } }
		_ = json.NewDecoder(r.Body).Decode(&asked)
		code, message := review(r.Context())
		consulted.Store(true)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": object{"uid": asked.Request.UID, "allowed": code == 0, "status": object{"code": code, "message": message}}})
	}))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})

	err = k.Do(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", object{
		"metadata": object{"name": namespace},
		"webhooks": []object{{
			"name": "policy.example.com", "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": []string{"v1"}, "timeoutSeconds": 30,
			"clientConfig":      object{"url": hook.URL, "caBundle": authority},
			"namespaceSelector": object{"matchLabels": object{"kubernetes.io/metadata.name": namespace}},
			"rules": []object{{
				"apiGroups": []string{"*"}, "apiVersions": []string{"*"},
				"operations": []string{"CREATE", "UPDATE"}, "resources": []string{"leases", "configmaps"},
			}},
		}},
	}, nil)
	for giveUp := time.Now().Add(patience); err == nil && (!k.Admits(namespace) || !consulted.Load()); time.Sleep(retryPause) {
		if time.Now().After(giveUp) {
			err = errors.New("the webhook has not come into force")
		}
	}
	return hook.Close, err
}

// Admits reports whether a Lease could be created in namespace.
func (k *Kube) Admits(namespace string) bool {
	return k.Do(http.MethodPost, Path("leases", namespace, "")+"?dryRun=All", object{"metadata": object{"name": "probe"}}, nil) == nil
}
