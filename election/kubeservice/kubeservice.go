// Package kubeservice points a Kubernetes Service at the leader alone, whatever the lock is.
//
// The Service has no selector, and each leader overwrites its one EndpointSlice, NAME-leasehold.
// That needs get on the Service, and get, create and update on the slice.
package kubeservice

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/kube"
)

// Service is one candidate's way to be named by a Service. Its methods are safe for concurrent use.
type Service struct {
	namespace, name string
	address         netip.AddrPort
	logger          election.Logger
	transport       *kube.Transport
	terms           sync.WaitGroup
}

// New takes the Address and the Logger from config. That address must have an IP, such as
// the pod's. An empty namespace is the pod's own. New doesn't connect.
func New(restConfig *rest.Config, namespace, name string, config election.Config) (*Service, error) {
	config, err := config.Resolve()
	if err != nil {
		return nil, err
	}
	s := &Service{name: name, logger: config.Logger}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, fmt.Errorf("kubeservice: %.80q can't be the name of a Service; use up to 63 lower-case letters, digits and '-'", name)
	}
	if s.address, err = parseAddress(config.Address); err == nil {
		s.namespace, err = kube.Namespace(namespace)
	}
	if err == nil {
		s.transport, err = kube.NewTransport(restConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("kubeservice: %w", err)
	}
	return s, nil
}

// parseAddress refuses what the API server or kube-proxy would.
func parseAddress(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	switch ip := address.Addr().Unmap(); {
	case text == "":
		return address, errors.New("a Service needs an Address; set it to the pod's IP and a port, such as 10.0.0.7:8080")
	case err != nil:
		return address, fmt.Errorf("a Service routes only to an IP, and Address (%q) has none; use the pod's", text)
	case !ip.IsGlobalUnicast():
		return address, fmt.Errorf("a Service can't route to Address (%q), which is loopback, link-local or multicast; use the pod's IP", text)
	default:
		return netip.AddrPortFrom(ip, address.Port()), nil
	}
}

// Around returns work for an Elector's Run, during which the Service points at this candidate.
// It is cleared as soon as the work is told to stop, or returns.
func (s *Service) Around(work func(context.Context, *election.Term) error) func(context.Context, *election.Term) error {
	return func(ctx context.Context, term *election.Term) error {
		defer s.begin(ctx, term)()
		return work(ctx, term)
	}
}

// Keep points the Service at this candidate until ctx or the term ends, and then clears it.
// It is Around for a term whose work is elsewhere, as in a Gate's Do. Failures are logged
// and tried again, never returned: they must not cost the term.
func (s *Service) Keep(ctx context.Context, term *election.Term) error {
	defer s.begin(ctx, term)()
	select {
	case <-ctx.Done():
	case <-term.Context().Done():
	}
	return nil
}

// Wait returns once each term's clearing is done or given up, which takes three seconds at most.
// A lost term doesn't wait for that, so call Wait between the end of Run and an exit.
func (s *Service) Wait() { s.terms.Wait() }

// releaseDelay is the most that clearing holds up the release of the lock.
const releaseDelay = time.Second

func (s *Service) begin(ctx context.Context, term *election.Term) (end func()) {
	// The clearing comes after the term, when a gate in restConfig is shut.
	ctx, cancel := context.WithCancel(carry.AsElection(ctx))
	context.AfterFunc(term.Context(), cancel)
	cleared := make(chan struct{})
	s.terms.Go(func() {
		defer close(cleared)
		(&tenant{Service: s, term: term}).run(ctx)
	})
	return func() {
		cancel()
		select {
		case <-cleared:
		case <-term.Context().Done():
		case <-time.After(releaseDelay):
		}
	}
}
