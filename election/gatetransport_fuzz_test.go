package election

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzNoNameGetsAWritePastTheGate(f *testing.F) {
	f.Add("/k8s/clusters/c-1", "shop", "billing")
	f.Add("", "apis", "tokenreviews")
	f.Add("/apis", "authorization.k8s.io", "namespaces")
	f.Fuzz(func(t *testing.T, prefix, namespace, name string) {
		writes := func(method, path string) bool {
			return isWrite(&http.Request{Method: method, URL: &url.URL{Path: prefix + path}})
		}
		require.True(t, writes(http.MethodPut, name))
		// A namespace is a DNS label, and no name has a slash.
		if namespace == "" || name == "" || strings.ContainsAny(namespace, "./") || strings.Contains(name, "/") {
			return
		}
		pod := "/api/v1/namespaces/" + namespace + "/pods/" + name
		require.True(t, writes(http.MethodGet, pod+"/exec"))
		require.True(t, writes(http.MethodPost, pod+"/eviction"))
		require.True(t, writes(http.MethodPost, "/apis/example.com/v1/namespaces/"+namespace+"/reviews"))
		require.False(t, writes(http.MethodGet, pod+"/log"))
	})
}
