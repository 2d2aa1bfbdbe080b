package kube

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// The limit on each connection of each lock is a backstop, far above what an
// elector sends. Renewals and releases are exempt.
const (
	requestsPerSecond = 200
	requestBurst      = 1000
)

type store struct {
	kind            kuberecord.Kind
	namespace, name string
	extras          kuberecord.Extras
	transport       *Transport
	census          *census
	parser          parser
	stamps          kuberecord.Stamps
	newestLink      atomic.Uint64
	concession      atomic.Pointer[concession]
}

// New returns the lock in one object, without connecting.
func New(kind kuberecord.Kind, config *rest.Config, namespace, name string, options []Option) (driver.Lock, error) {
	s, err := newStore(kind, config, namespace, name, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", lowerCase(kind), err)
	}
	return driver.Single(s), nil
}

func newStore(kind kuberecord.Kind, config *rest.Config, namespace, name string, options []Option) (driver.Store, error) {
	err := checkName(kind, name)
	if err != nil {
		return nil, err
	}
	if namespace, err = Namespace(namespace); err != nil {
		return nil, err
	}
	chosen := settings{extras: kuberecord.Extras{Labels: map[string]string{}}}
	for _, option := range options {
		if option == nil {
			return nil, errors.New("an option is nil; leave it out")
		}
		if err := option(&chosen); err != nil {
			return nil, err
		}
	}
	s := &store{kind: kind, namespace: namespace, name: name, extras: chosen.extras, transport: chosen.transport}
	if s.transport == nil {
		if s.transport, err = NewTransport(config); err != nil {
			return nil, err
		}
	} else if s.transport.origin != config {
		return nil, errors.New("the shared transport was made from another *rest.Config; pass the same one to New and NewTransport")
	}
	s.census = s.transport.censusOf(CollectionPath(kind, namespace))
	if chosen.events {
		return announcingStore{s}, nil
	}
	return s, nil
}

// Namespace checks the name of a namespace. For an empty one it returns the pod's own.
func Namespace(name string) (_ string, err error) {
	if name == "" {
		if name, err = podNamespace(namespaceFile); err != nil {
			return "", err
		}
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%q can't be the name of a namespace; use up to 63 lower-case letters, digits and '-', "+
			"with a letter or digit at each end", name)
	}
	return name, nil
}

func checkName(kind kuberecord.Kind, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q can't be the name of a %s; use up to 253 lower-case letters, digits, '-' and '.', "+
			"with a letter or digit at each end and beside each '.'", name, kind)
	}
	return nil
}

// Sibling has the lock's labels and owner, but records no Events.
func (s *store) Sibling(suffix string) (driver.Store, error) {
	name := s.name + "." + suffix
	if err := checkName(s.kind, name); err != nil {
		return nil, err
	}
	return &store{kind: s.kind, namespace: s.namespace, name: name, extras: s.extras, transport: s.transport, census: s.census}, nil
}

// podNamespace looks where client-go does, but doesn't fall back on "default".
func podNamespace(file string) (string, error) {
	if namespace := strings.TrimSpace(os.Getenv("POD_NAMESPACE")); namespace != "" {
		return namespace, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("no namespace was given, and this doesn't seem to be a pod (%w); name one, or set POD_NAMESPACE", err)
	}
	return strings.TrimSpace(string(content)), nil
}

func (s *store) Name() string { return lowerCase(s.kind) + "/" + s.namespace + "/" + s.name }

func (s *store) Location() string {
	server := s.transport.server
	return address(server) + strings.TrimRight(server.EscapedPath(), "/")
}

func (s *store) Dial(fresh bool) driver.Conn {
	s.census.conns.Add(1)
	return &conn{Session: s.transport.dial(fresh, &s.newestLink), store: s, limit: rate.NewLimiter(requestsPerSecond, requestBurst)}
}

func (s *store) action(verb string) action {
	return action{verb: verb, resource: Resource(s.kind), namespace: s.namespace, name: s.name}
}

func (s *store) path() string { return CollectionPath(s.kind, s.namespace) + "/" + s.name }

// Resource is the kind's name in paths and Roles.
func Resource(kind kuberecord.Kind) string { return lowerCase(kind) + "s" }

// CollectionPath is where objects of the kind are created.
func CollectionPath(kind kuberecord.Kind, namespace string) string {
	root := "/apis/"
	if kind == kuberecord.ConfigMap {
		root = "/api/"
	}
	return root + kind.APIVersion() + "/namespaces/" + namespace + "/" + Resource(kind)
}

func lowerCase(kind kuberecord.Kind) string { return strings.ToLower(string(kind)) }
