package lease_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/lease"
)

// Go reads the proxy's variables once in a process, so no other test in this package may dial.
func TestProxyIsChosenAsInClientGo(t *testing.T) {
	const proxy = "proxy.example:3128"
	t.Setenv("HTTPS_PROXY", "http://"+proxy)
	t.Setenv("NO_PROXY", "2001:db8::1,2001:db8:1::/48,api.example:6443,plain.example:443,192.0.002.0/24")
	for host, want := range map[string]string{
		"[2001:db8::1]:6443":   "[2001:db8::1]:6443",
		"[2001:db8:1::7]:6443": "[2001:db8:1::7]:6443",
		"[2001:db8::2]:6443":   proxy,
		"api.example:6443":     "api.example:6443",
		"api.example:8443":     proxy,
		"plain.example":        "plain.example:443",
		"plain.example:6443":   proxy,
		"192.0.2.7:6443":       "192.0.2.7:6443",
	} {
		// It opens no socket, and tells the address in its error.
		config := &rest.Config{Host: "https://" + host, Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			return nil, errors.New("would dial " + address)
		}}
		theirs, err := rest.HTTPClientFor(config)
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host, nil)
		require.NoError(t, err)
		_, err = theirs.Do(request) //nolint:bodyclose // The dial fails.
		require.ErrorContains(t, err, "would dial "+want, "client-go, to %s", host)

		lock, err := lease.New(config, "shop", "billing")
		require.NoError(t, err)
		conn := lock.Stores()[0].Dial(false)
		_, err = conn.Get(t.Context())
		conn.Close()
		assert.ErrorContains(t, err, "would dial "+want, host)
	}
}
