package kubeservice

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leasehold/leasehold/internal/kube"
)

func (s *Service) title() string     { return s.namespace + "/" + s.name }
func (s *Service) sliceName() string { return s.name + "-leasehold" }
func (s *Service) slicesPath() string {
	return "/apis/discovery.k8s.io/v1/namespaces/" + s.namespace + "/endpointslices"
}

// send has no body if that is nil.
func send[Reply service | slice](ctx context.Context, t *tenant, method, path string, body *slice) (_ *Reply, err error) {
	request := kube.Request{Method: method, Path: path}
	if body != nil {
		if request.Body, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	data, err := t.session.Do(ctx, request)
	switch {
	case kube.HasCode(err, http.StatusForbidden):
		return nil, fmt.Errorf("%w; the Role needs get on the Service, create on endpointslices, and get and update on the one named %s", err, t.sliceName())
	case err != nil:
		return nil, err
	}
	reply := new(Reply)
	return reply, json.Unmarshal(data, reply)
}

func (t *tenant) readService(ctx context.Context) (*service, error) {
	found, err := send[service](ctx, t, http.MethodGet, "/api/v1/namespaces/"+t.namespace+"/services/"+t.name, nil)
	switch {
	case kube.HasCode(err, http.StatusNotFound):
		return nil, errors.New("it does not exist; create it, without a selector")
	case err != nil:
		return nil, err
	case len(found.Spec.Selector) > 0:
		return nil, errors.New("it has a selector, so it routes to standbys too; use a Service that has none")
	case !slices.Contains(found.Spec.IPFamilies, t.family()):
		return nil, fmt.Errorf("the address is %s, and its ipFamilies are %v; change either", t.family(), found.Spec.IPFamilies)
	}
	return found, nil
}

// readSlice returns nil if there is none.
func (t *tenant) readSlice(ctx context.Context) (*slice, error) {
	found, err := send[slice](ctx, t, http.MethodGet, t.slicesPath()+"/"+t.sliceName(), nil)
	if kube.HasCode(err, http.StatusNotFound) {
		return nil, nil
	}
	return found, err
}

// createSlice has the slice deleted along with the Service. Only a create may set an
// owner everywhere: some servers want delete of whoever changes one.
func (t *tenant) createSlice(ctx context.Context) (*slice, error) {
	// A Service that was made anew has another uid, and its slice is gone for that reason.
	current, err := t.readService(ctx)
	if err != nil {
		return nil, err
	}
	t.service = current
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Service", Name: t.name, UID: current.Metadata.UID}
	return send[slice](ctx, t, http.MethodPost, t.slicesPath(), &slice{
		Metadata:    metav1.ObjectMeta{Name: t.sliceName(), Labels: t.labels(), OwnerReferences: []metav1.OwnerReference{owner}},
		AddressType: t.family(), Endpoints: []endpoint{},
	})
}

func (t *tenant) updateSlice(ctx context.Context, next *slice) error {
	// The server would take an update without it as unconditional.
	if next.Metadata.ResourceVersion == "" {
		return errors.New("the server's reply has no resourceVersion, so it is no EndpointSlice")
	}
	_, err := send[slice](ctx, t, http.MethodPut, t.slicesPath()+"/"+t.sliceName(), next)
	return err
}
