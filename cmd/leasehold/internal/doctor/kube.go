package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/printable"
)

func (e *exam) kind() kuberecord.Kind {
	if e.Spec.Kind == lockspec.ConfigMap {
		return kuberecord.ConfigMap
	}
	return kuberecord.Lease
}

func (e *exam) examineKube(ctx context.Context, locks []connect.Lock) {
	e.reader = survey.Dial(ctx, e.Lock, e.Settings)
	if !e.checkConnection() {
		return
	}

	var checks sync.WaitGroup
	var user string
	var latency time.Duration
	var namespace Finding
	var write trial
	checks.Go(func() { user = e.whoAmI(ctx) })
	checks.Go(func() {
		write = e.tryAcquire(ctx)
		namespace = e.findNamespace(ctx, write)
	})
	checks.Go(func() { latency = e.measure(ctx) })
	checks.Go(func() { e.namesake = e.dialNamesake(ctx, locks) })
	denied, err := e.deniedVerbs(ctx, e.Spec.Name)
	checks.Wait()

	if user != "" {
		e.pass("credentials", "accepted as %s", printable.Text(user))
	}
	e.find(namespace.Level, "namespace", namespace.Text, namespace.Fix)
	e.checkVerbs(user, denied, err)
	e.checkSeatVerbs(ctx, user)
	e.checkLatency(latency, !slices.Contains(denied, "patch"))
	// Otherwise the write fails for a reason that has been given.
	if namespace.Level != Fault && e.reader.Err == nil && !slices.Contains(denied, write.verb) {
		e.checkAdmission(write, latency)
	}
}

// checkConnection reports whether the server can be asked anything else.
func (e *exam) checkConnection() bool {
	server, err := printable.Text(e.Cluster.Server()), e.reader.Err
	status, refused := errors.AsType[*kube.StatusError](err)
	switch {
	case refused && (status.Code == http.StatusUnauthorized || strings.Contains(status.Message, `"system:anonymous"`)):
		e.find(Fault, "credentials", server+" doesn't accept the credentials: "+errorText(status),
			"renew the token or certificate in the kubeconfig, or choose another --context")
	case refused && strings.Contains(status.Message, "cannot impersonate"):
		e.find(Fault, "credentials", errorText(status), "run doctor as a user who may impersonate, or in the candidate's pod without --as")
	case errors.Is(err, kube.ErrPluginHangs):
		e.find(Fault, "credentials", errorText(err), "run the kubeconfig's plugin by hand to see what it waits for, or raise --timeout")
	case err != nil && !survey.IsDenied(err):
		e.find(Fault, "connection", server+" can't be read: "+errorText(err),
			"check that the API server is up, and that the kubeconfig has its address and certificate authority")
	default:
		e.pass("connection", "%s answers", server)
		return true
	}
	return false
}

// ask sends one request with body as JSON, unless that is nil.
func ask[Reply any](ctx context.Context, e *exam, cluster *connect.Cluster, request kube.Request, body any) (reply Reply, err error) {
	if body != nil {
		request.Method = http.MethodPost
		if request.Body, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	data, err := send(ctx, cluster, request, e.Timeout)
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	return reply, err
}

func send(ctx context.Context, cluster *connect.Cluster, request kube.Request, timeout time.Duration) ([]byte, error) {
	session := cluster.Session()
	defer session.Close()
	return survey.Within(ctx, timeout, func(ctx context.Context) ([]byte, error) { return session.Do(ctx, request) })
}

// whoAmI is empty where the server is too old to say.
func (e *exam) whoAmI(ctx context.Context) string {
	if user := e.Cluster.As(); user != "" {
		return user
	}
	type review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	reply, _ := ask[review](ctx, e, e.Cluster, kube.Request{Path: "/apis/authentication.k8s.io/v1/selfsubjectreviews"}, struct{}{})
	return reply.Status.UserInfo.Username
}

func (e *exam) findNamespace(ctx context.Context, write trial) Finding {
	name := e.Spec.Namespace
	exists := Finding{Level: OK, Text: name + " exists"}
	hasObject := e.reader.Err == nil && e.reader.Origin != ""

	type namespace struct{ Status struct{ Phase string } }
	reply, err := ask[namespace](ctx, e, e.Cluster.Own(), kube.Request{Path: "/api/v1/namespaces/" + name}, nil)
	if status, refused := errors.AsType[*kube.StatusError](err); refused && status.Code == http.StatusForbidden && !hasObject {
		// Few accounts may read namespaces, and of the rest only a create tells a
		// missing one from a missing lock.
		err = write.err
	}

	switch status, refused := errors.AsType[*kube.StatusError](err); {
	case reply.Status.Phase == "Terminating", refused && strings.Contains(status.Message, "being terminated"):
		return Finding{Level: Fault, Text: name + " is being deleted, and the lock with it", Fix: "put the lock in another namespace"}
	case err == nil, hasObject, refused && status.Code == http.StatusConflict:
		return exists
	case refused && status.Code == http.StatusNotFound && status.Details.Kind == "namespaces":
		return Finding{Level: Fault, Text: name + " does not exist", Fix: "kubectl create namespace " + name + ", or put the lock in another"}
	default:
		return Finding{Level: Advice, Text: fmt.Sprintf("could not tell whether %s exists: %s", name, errorText(err)), Fix: "kubectl get namespace " + name}
	}
}

// dialNamesake reads with the caller's own permissions, as a candidate has no need to.
func (e *exam) dialNamesake(ctx context.Context, locks []connect.Lock) *survey.Reader {
	spec := survey.Namesake(e.Spec)
	namesake, err := e.Cluster.Own().Open(spec)
	if err != nil || slices.ContainsFunc(locks, func(l connect.Lock) bool { return l.Spec == spec }) {
		return nil
	}
	return survey.Dial(ctx, namesake, e.Settings)
}
