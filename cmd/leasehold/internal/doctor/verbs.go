package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

var verbs = []string{"get", "create", "update", "patch", "watch"}

func (e *exam) apiGroup() string {
	if e.kind() == kuberecord.Lease {
		return "coordination.k8s.io"
	}
	return ""
}

// deniedVerbs asks the authorizer about each request as a candidate would send it.
func (e *exam) deniedVerbs(ctx context.Context, name string) (denied []string, err error) {
	type review struct {
		Status struct{ Allowed bool }
		err    error
	}
	reviews := survey.Each(verbs, func(verb string) review {
		attributes := map[string]string{"verb": verb, "group": e.apiGroup(), "resource": kube.Resource(e.kind()), "namespace": e.Spec.Namespace}
		if verb != "create" { // Its URL has no name.
			attributes["name"] = name
		}
		reply, err := ask[review](ctx, e, e.Cluster, kube.Request{Path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"},
			map[string]map[string]map[string]string{"spec": {"resourceAttributes": attributes}})
		reply.err = err
		return reply
	})
	for i, review := range reviews {
		err = cmp.Or(err, review.err)
		// For get, the read that was really refused counts too.
		if review.err == nil && !review.Status.Allowed || verbs[i] == "get" && name == e.Spec.Name && e.reader.Err != nil {
			denied = append(denied, verbs[i])
		}
	}
	return denied, err
}

func (e *exam) checkVerbs(user string, denied []string, err error) {
	const check = "permissions"
	if err != nil {
		e.find(Advice, check, "could not ask for every verb: "+errorText(err), "try kubectl auth can-i with each of "+strings.Join(verbs, ", "))
	} else if denied == nil {
		e.pass(check, "may %s", strings.Join(verbs, ", "))
	}
	if denied == nil {
		return
	}
	for _, verb := range denied {
		level, cost := e.costOfLacking(verb)
		e.find(level, check, fmt.Sprintf("may not %s %s in namespace %s, so %s", verb, kube.Resource(e.kind()), e.Spec.Namespace, cost), applyManifest(user))
	}
	e.findings[len(e.findings)-1].Manifest = e.manifest(user)
}

func applyManifest(user string) string {
	if user == "" {
		return "apply the manifest below, and bind its Role to the candidate's account"
	}
	return "apply the manifest below"
}

func (e *exam) costOfLacking(verb string) (Level, string) {
	switch {
	case verb == "watch":
		return Advice, e.costOfPolling()
	case verb == "patch":
		return Advice, fmt.Sprintf("a term is lost if every request takes over %s", e.longest().Window()/2)
	case verb == "create" && e.reader.Origin != "":
		return Advice, "nobody can lead if the lock is ever deleted"
	default:
		return Fault, "this candidate can't lead"
	}
}

func (e *exam) costOfPolling() string {
	return fmt.Sprintf("a handover takes up to %s, and the first leader of a new lock waits %s", e.slowestHandover(), e.longest().LeaseDuration)
}

func namedVerbs() []string {
	return slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return verb == "create" })
}
