package kube_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestLeadsWithAsMuchOfTheOwnerAsIsAllowed(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		plain := object{"apiVersion": "apps/v1", "kind": "Deployment", "name": "billing", "uid": "1"}
		for name, c := range map[string]struct {
			exists, mayDelete, blocks bool
			refusals                  int
			warning                   string
			owners                    []object
		}{
			"a new lock":               {owners: []object{plain}},
			"a new lock, blocking":     {blocks: true, refusals: 1, warning: "update on the finalizers", owners: []object{plain}},
			"an old lock":              {exists: true, blocks: true, refusals: 1, warning: "needs delete on " + kube.Resource(kind)},
			"an old lock, with delete": {exists: true, mayDelete: true, blocks: true, refusals: 1, warning: "blockOwnerDeletion", owners: []object{plain}},
		} {
			p, config := newPlace(t, kind), full.Config()
			if c.exists {
				require.NoError(t, p.create(object{}))
			}
			if c.mayDelete {
				config = p.user(rules(append([]string{"delete"}, testenv.MinimalVerbs...))).Config()
			}
			owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "billing", UID: "1"}
			if c.blocks {
				owner.BlockOwnerDeletion = new(true)
			}
			var requests atomic.Int64
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &requests} })
			conn := p.dial(config, lease.WithOwner(owner), lease.WithLabels(map[string]string{"app": "billing"}))

			if seen := newClaim().acquire(t, conn); c.warning == "" {
				assert.NoError(t, seen.Warning, name)
			} else {
				assert.ErrorContains(t, seen.Warning, c.warning, name)
			}
			newClaim().acquire(t, conn)
			assert.EqualValues(t, 4+c.refusals, requests.Load(), "%s: two reads, two writes, and no refusal twice", name)

			var stored struct {
				Metadata struct {
					Labels          object
					OwnerReferences []object
				}
			}
			require.NoError(t, server.Do(http.MethodGet, p.path(), nil, &stored))
			assert.Equal(t, c.owners, stored.Metadata.OwnerReferences, name)
			assert.Equal(t, object{"app": "billing"}, stored.Metadata.Labels, name)
		}
	})
}
