package doctor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

const (
	// longestWebhook is how long the API server may wait for a webhook before it names it.
	longestWebhook = 30 * time.Second
	// maxTrials bounds the race with a leader's renewals.
	maxTrials = 5
)

// trial is the outcome of a write that goes through admission and stores nothing.
type trial struct {
	verb string
	took time.Duration
	err  error
}

// raced reports whether the object was written or deleted since it was read. Unlike
// a webhook, the server then names it.
func (t trial) raced() bool {
	status, refused := errors.AsType[*kube.StatusError](t.err)
	return refused && status.Details.Name != "" && (status.Code == http.StatusConflict || status.Code == http.StatusNotFound && t.verb == "update")
}

func trialClaim() driver.Claim {
	return driver.Claim{Holder: fmt.Sprintf("doctor_%016x%016x", rand.Uint64(), rand.Uint64())}
}

// tryAcquire sends what a candidate would, as a dry run.
func (e *exam) tryAcquire(ctx context.Context) trial {
	basis := e.reader.Observation
	for tries := 1; ; tries++ {
		t := e.tryAcquireOn(ctx, basis)
		if !t.raced() || tries == maxTrials {
			return t
		}
		var err error
		if basis, err = survey.Within(ctx, e.Timeout, e.reader.Get); err != nil {
			return t
		}
	}
}

func (e *exam) tryAcquireOn(ctx context.Context, basis driver.Observation) (t trial) {
	request := kube.Request{Method: http.MethodPost, Path: kube.CollectionPath(e.kind(), e.Spec.Namespace)}
	object := e.kind().New(e.Spec.Name)
	if t.verb = "create"; basis.Object != nil {
		t.verb, request.Method, request.Path = "update", http.MethodPut, request.Path+"/"+e.Spec.Name
		if object, t.err = e.kind().Parse(basis.Object); t.err != nil {
			return t
		}
	}
	began := time.Now()
	w := driver.Write{Claim: trialClaim(), Seq: 1, Time: began}
	w.Token, w.Duration, w.Period, w.Acquired = uint64(began.UnixMicro()), e.Timings.LeaseDuration, e.Timings.RetryPeriod, began
	w.MaxDuration = e.Timings.MaxLeaseDuration
	next := object.Acquire(&w)
	if request.Body, t.err = object.Replacement(&next, kuberecord.Extras{}); t.err != nil {
		return t
	}
	request.Query = url.Values{"dryRun": {"All"}, "fieldManager": {e.kind().Manager(&next)}}
	_, t.err = send(ctx, e.Cluster, request, e.Timeout+longestWebhook)
	t.took = time.Since(began)
	return t
}

// checkAdmission takes the time of a read, to tell what admission adds.
func (e *exam) checkAdmission(t trial, read time.Duration) {
	const check = "admission"
	status, refused := errors.AsType[*kube.StatusError](t.err)
	switch {
	case t.err == nil:
		// The server stores one write to an object per admission delay, so they can't overlap.
		added := max(t.took-read, 0)
		e.checkDelay(check, fmt.Sprintf("a trial %s takes %s longer than a read", t.verb, rounded(added)), added, false)
	case t.raced(), refused && (status.Code == http.StatusTooManyRequests || strings.Contains(status.Message, "does not support dry run")):
		e.find(Advice, check, fmt.Sprintf("could not tell whether a trial %s is admitted: %s", t.verb, errorText(t.err)),
			"run doctor again, or look for failed writes in a candidate's log")
	default:
		e.find(Fault, check, fmt.Sprintf("a trial %s fails, so this candidate can't lead: %s", t.verb, errorText(t.err)),
			"repair the webhook, policy or quota that the server names, or exempt this lock from it")
	}
}
