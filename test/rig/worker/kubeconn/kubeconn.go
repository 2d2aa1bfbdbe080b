// Package kubeconn connects workers to Kubernetes. It stands apart so that a
// program's memory is that of the clients it uses.
package kubeconn

import (
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/worker"
)

// Config returns a configuration whose requests are counted.
func Config(c *worker.Candidate) *rest.Config {
	return &rest.Config{
		Host: c.Kube.Host, BearerToken: c.Kube.Token,
		TLSClientConfig: rest.TLSClientConfig{CAFile: c.Kube.CAFile, CAData: c.Kube.CAData},
		WrapTransport:   func(next http.RoundTripper) http.RoundTripper { return counter{next} },
	}
}

type counter struct{ next http.RoundTripper }

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	worker.Sent(request.Method != http.MethodGet)
	return c.next.RoundTrip(request)
}
