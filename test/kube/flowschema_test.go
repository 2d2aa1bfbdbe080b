package kube_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestDocumentedFlowSchemaProtectsEveryRequest(t *testing.T) {
	t.Parallel()
	const api = "/apis/flowcontrol.apiserver.k8s.io/v1/"
	var protected struct{ Metadata struct{ UID string } }
	require.NoError(t, server.Do(http.MethodGet, api+"prioritylevelconfigurations/leader-election", nil, &protected))

	p := isolatedPlace(t, kuberecord.Lease)
	user := p.user(rules(testenv.AllVerbs))
	var levels []string
	config := user.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil {
				levels = append(levels, response.Header.Get("X-Kubernetes-Pf-Prioritylevel-Uid"))
			}
			return response, err
		})
	})
	conn := p.dial(config)
	isProtected := func() bool {
		_, err := conn.Get(t.Context())
		return err == nil && levels[len(levels)-1] == protected.Metadata.UID
	}
	require.False(t, isProtected())

	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "formats.md"))
	require.NoError(t, err)
	account := user.Name[strings.LastIndex(user.Name, ":")+1:]
	text := strings.NewReplacer("shop", p.namespace, "billing", account).Replace(string(regexp.MustCompile("apiVersion: flowcontrol[^`]*").Find(page)))
	var manifest object
	require.NoError(t, yaml.Unmarshal([]byte(text), &manifest))
	require.NoError(t, server.Do(http.MethodPost, api+"flowschemas?fieldValidation=Strict", manifest, nil))
	eventually(t, "the FlowSchema is in force", isProtected)

	levels = nil
	holder := newClaim()
	held := holder.acquire(t, conn)
	for _, overlap := range []bool{false, true} {
		held, err = conn.Renew(t.Context(), held, holder.write(overlap))
		require.NoError(t, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	_ = conn.(driver.Watcher).Watch(ctx, func(driver.Observation) { cancel() })
	require.Len(t, levels, 5, "get, create, update, patch and watch")
	for _, level := range levels {
		assert.Equal(t, protected.Metadata.UID, level)
	}
}
