package kubeservice

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	serviceLabel = "kubernetes.io/service-name"
	// Kubernetes' own controllers leave alone a slice that another manages.
	managerLabel = "endpointslice.kubernetes.io/managed-by"

	tokenAnnotation = "leasehold/token"
	// endedAnnotation has the token of the last term that cleared the slice.
	endedAnnotation = "leasehold/ended"
)

// service and slice stand in for k8s.io/api's types, which would add megabytes to a program.
type service struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Selector   map[string]string
		IPFamilies []string
		Ports      []struct {
			port
			TargetPort intstr.IntOrString
		}
	}
}

type slice struct {
	Metadata    metav1.ObjectMeta `json:"metadata"`
	AddressType string            `json:"addressType"`
	Endpoints   []endpoint        `json:"endpoints"`
	Ports       []port            `json:"ports"`
}

type endpoint struct {
	Addresses  []string        `json:"addresses"`
	Conditions map[string]bool `json:"conditions"`
}

type port struct {
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	AppProtocol string `json:"appProtocol,omitempty"`
	Port        int32  `json:"port,omitempty"`
}

func (s *Service) family() string {
	if s.address.Addr().Is4() {
		return "IPv4"
	}
	return "IPv6"
}

// pointing is stored as it should be during the term.
func (t *tenant) pointing(stored *slice) (*slice, error) {
	if stored.AddressType != t.family() {
		return nil, fmt.Errorf("the EndpointSlice %s is for %s, which can't be changed, and the address is %s; delete the slice", t.sliceName(), stored.AddressType, t.family())
	}
	wanted := stored.signed(t.term.Token())
	delete(wanted.Metadata.Annotations, endedAnnotation)
	wanted.Metadata.Labels = with(wanted.Metadata.Labels, t.labels())
	wanted.Endpoints = []endpoint{{Addresses: []string{t.address.Addr().String()}, Conditions: map[string]bool{"ready": true}}}
	wanted.Ports = nil
	// kube-proxy matches ports by name, and takes no notice of targetPort itself.
	for _, p := range t.service.Spec.Ports {
		switch {
		case len(t.service.Spec.Ports) == 1:
			p.Port = int32(t.address.Port())
		case p.TargetPort.Type == intstr.Int:
			p.Port = p.TargetPort.IntVal
		default:
			return nil, fmt.Errorf("it has several ports, so each needs a number for its targetPort; %s has %q", p.Name, p.TargetPort.StrVal)
		}
		wanted.Ports = append(wanted.Ports, p.port)
	}
	return wanted, nil
}

func (s *Service) labels() map[string]string {
	return map[string]string{serviceLabel: s.name, managerLabel: "leasehold"}
}

func (s *slice) cleared(token uint64) *slice {
	cleared := s.signed(token)
	cleared.Endpoints, cleared.Metadata.Annotations[endedAnnotation] = []endpoint{}, strconv.FormatUint(token, 10)
	return cleared
}

// signed returns a copy that keeps the uid and the resourceVersion, which make its write conditional.
func (s *slice) signed(token uint64) *slice {
	next := *s
	next.Metadata.Annotations = with(s.Metadata.Annotations, map[string]string{tokenAnnotation: strconv.FormatUint(token, 10)})
	return &next
}

// token is zero if there is none that can be read.
func (s *slice) token() uint64 {
	token, err := strconv.ParseUint(s.Metadata.Annotations[tokenAnnotation], 10, 64)
	if err != nil {
		return 0
	}
	return token
}

func (s *slice) equal(other *slice) bool {
	return reflect.DeepEqual(s.Metadata, other.Metadata) && reflect.DeepEqual(s.Endpoints, other.Endpoints) && slices.Equal(s.Ports, other.Ports)
}

func (s *slice) namesAnother(own netip.Addr) bool {
	return slices.ContainsFunc(s.Endpoints, func(e endpoint) bool { return !slices.Contains(e.Addresses, own.String()) })
}

func with(base, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}
