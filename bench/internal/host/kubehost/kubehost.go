// Package kubehost connects a host's candidates to Kubernetes.
package kubehost

import (
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/bench/internal/host"
)

// Config returns a configuration whose requests are counted.
func Config(server host.Server) *rest.Config {
	return &rest.Config{
		Host: "https://" + server.Address, BearerToken: server.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: server.CA}, WrapTransport: host.Counting,
	}
}
