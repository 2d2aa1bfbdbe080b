// Package lease keeps a lock in a Kubernetes Lease, in the form that client-go's
// leaderelection package uses, so that both can run in one election.
//
// A candidate needs get, create and update on leases. With watch, handover and the
// first start are instant; with patch, renewals outlast a very slow API server.
package lease

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

// New returns the lock in the named Lease, which the first leader creates if
// need be. An empty namespace is the pod's own. New checks its arguments and
// doesn't connect.
//
// The lock takes the server and credentials from config, but has connections of
// its own and ignores QPS, Burst, RateLimiter and Timeout. The files that config
// names may be replaced while it runs.
//
// WrapTransport is handed an *http.Transport, as in client-go, each time the lock
// connects anew; it may wrap, change or replace it. A Transport of any other type
// is used as it is, and keeps its own connections.
func New(config *rest.Config, namespace, name string, options ...Option) (driver.Lock, error) {
	return kube.New(kuberecord.Lease, config, namespace, name, options)
}

// Option is an option of New. Those of packages lease and configmap are interchangeable.
type Option = kube.Option

// WithLabels sets labels on the Lease whenever the lock is acquired. Other labels stay.
func WithLabels(labels map[string]string) Option { return kube.WithLabels(labels) }

// WithOwner adds an owner to the Lease whenever the lock is acquired. Kubernetes
// deletes the lock with its owners, so choose one that outlives every candidate,
// such as their Deployment.
// Where the server demands a permission for that which the Role lacks, the lock
// is taken without it, and the log says which.
func WithOwner(owner metav1.OwnerReference) Option { return kube.WithOwner(owner) }

// WithEvents records a Kubernetes Event when this candidate begins or stops
// leading. It needs create on events. A failure is logged, and delays no renewal.
func WithEvents() Option { return kube.WithEvents() }

// Transport is a set of connections for many locks, of either Kubernetes kind. It
// needs no closing: connections end with the last Run that uses them. Beyond a few Leases
// in a namespace, its locks share one watch of that namespace if their Role allows,
// and they are at least a quarter of its Leases.
type Transport = kube.Transport

// NewTransport returns a Transport to config's server. It doesn't connect.
func NewTransport(config *rest.Config) (*Transport, error) {
	transport, err := kube.NewTransport(config)
	if err != nil {
		return nil, fmt.Errorf("lease: %w", err)
	}
	return transport, nil
}

// WithTransport makes the lock use transport instead of connections of its own.
// New must be given the same *rest.Config as NewTransport was.
func WithTransport(transport *Transport) Option { return kube.WithTransport(transport) }
