package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leasehold/leasehold/election/driver"
)

// announcingStore is a type of its own so that a lock without Events is no driver.Announcer.
type announcingStore struct{ *store }

// event is a core/v1 Event, worded like client-go's for the sake of existing alerts.
type event struct {
	Metadata       map[string]string `json:"metadata"`
	InvolvedObject map[string]string `json:"involvedObject"`
	Source         map[string]string `json:"source"`
	Type           string            `json:"type"`
	Reason         string            `json:"reason"`
	Message        string            `json:"message"`
	FirstTimestamp metav1.Time       `json:"firstTimestamp"`
	LastTimestamp  metav1.Time       `json:"lastTimestamp"`
	Count          int               `json:"count"`
}

func (s announcingStore) Announce(ctx context.Context, last driver.Observation, identity string, leading bool) error {
	message := identity + " stopped leading"
	if leading {
		message = identity + " became leader"
	}
	now := metav1.NewTime(time.Now())
	body, err := json.Marshal(event{
		Metadata: map[string]string{"generateName": strings.TrimRight(fmt.Sprintf("%.50s", s.name), ".") + "-"},
		InvolvedObject: map[string]string{
			"apiVersion": s.kind.APIVersion(), "kind": string(s.kind), "namespace": s.namespace, "name": s.name, "uid": last.Origin,
		},
		Source: map[string]string{"component": "leasehold"},
		Type:   "Normal", Reason: "LeaderElection", Message: message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err != nil {
		return err
	}
	session := Open(s.transport)
	defer session.Close()
	if _, err := session.Do(ctx, Request{Method: http.MethodPost, Path: "/api/v1/namespaces/" + s.namespace + "/events", Body: body}); err != nil {
		return action{verb: "create", resource: "events", namespace: s.namespace}.explain(err)
	}
	return nil
}
