package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// StatusError is the API server's refusal of a request, or that of a proxy before it.
type StatusError struct {
	Code    int
	Message string
	// Details names the object at fault. Its Kind is mostly a resource, such as "namespaces".
	Details struct{ Kind, Name string }

	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Code, http.StatusText(e.Code), e.Message), ": ")
}

// HasCode reports whether err is a refusal with that status code.
func HasCode(err error, code int) bool {
	status, refused := errors.AsType[*StatusError](err)
	return refused && status.Code == code
}

func refusal(response *http.Response, body []byte) *StatusError {
	status := new(StatusError)
	if json.Unmarshal(body, status) != nil || status.Message == "" {
		status = &StatusError{Message: fmt.Sprintf("%.200s", strings.TrimSpace(string(body)))}
	}
	status.Code = response.StatusCode
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		status.retryAfter = time.Duration(seconds) * time.Second
	}
	return status
}

// failedTest is all that the server says when a JSON Patch doesn't apply.
// Validation and admission use the same code, with messages of their own.
const failedTest = "the server rejected our request due to an error in our request"

// action is a request as RBAC sees it.
type action struct{ verb, resource, namespace, name string }

// explain turns a failure into what the caller of a driver.Conn may conclude from it.
func (a action) explain(err error) error {
	status, ok := errors.AsType[*StatusError](err)
	switch {
	case !ok:
	case status.Code == http.StatusTooManyRequests:
		return &driver.ThrottledError{RetryAfter: status.retryAfter, Err: err}
	case a.denied(status):
		optional := a.verb == "watch" || a.verb == "patch"
		return &driver.DeniedError{Verb: a.verb, Resource: a.resource, Namespace: a.namespace, Optional: optional, Err: err}
	case a.conflicts(status):
		return fmt.Errorf("%w: %w", driver.ErrConflict, err)
	case status.Code == http.StatusNotFound && status.Details.Kind == "namespaces":
		return fmt.Errorf("namespace %q does not exist; create it, or put the lock in another: %w", a.namespace, err)
	}
	return fmt.Errorf("%s %s: %w", a.verb, a.resource, err)
}

// denied tells a missing permission from the other causes of a 403: admission,
// quota, a terminating namespace, impersonation. Only the message shows which it is.
func (a action) denied(status *StatusError) bool {
	if status.Code != http.StatusForbidden {
		return false
	}
	explained := strings.Contains(status.Message, "forbidden: ") || byWebhook(status)
	return !explained || strings.Contains(status.Message, "cannot "+a.verb+" resource ")
}

func (a action) conflicts(status *StatusError) bool {
	if a.verb == "get" || a.verb == "watch" {
		return false
	}
	switch status.Code {
	case http.StatusConflict:
		// A race to update a quota is a 409 too.
		return !byWebhook(status) && (status.Details.Kind == "" || status.Details.Kind == a.resource)
	case http.StatusUnprocessableEntity:
		return a.verb == "patch" && status.Message == failedTest
	default:
		return a.missing(status)
	}
}

// missing is strict, because a proxy's 404 must not read as a free lock.
func (a action) missing(status *StatusError) bool {
	return status.Code == http.StatusNotFound && status.Details.Kind == a.resource && status.Details.Name == a.name
}

func byWebhook(status *StatusError) bool {
	return strings.HasPrefix(status.Message, "admission webhook ")
}
