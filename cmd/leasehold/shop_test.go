//go:build linux

package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

type object = map[string]any

// shop is a namespace with the example's Role. Its shell is that Role's account.
type shop struct {
	*shell
	namespace, account string
	config             *rest.Config
}

func newShop(t testing.TB) *shop {
	testenv.NeedsServers(t)
	namespace, err := server.Namespace()
	require.NoError(t, err)
	s := &shop{shell: newShell(t), namespace: namespace, account: "system:serviceaccount:" + namespace + ":billing"}
	s.apply(example(t, "role.yaml"))

	var reply struct{ Status struct{ Token string } }
	s.do(http.MethodPost, "serviceaccounts", "billing/token", object{"spec": object{}}, &reply)
	s.config = server.Admin()
	s.config.BearerToken = reply.Status.Token
	s.shell = s.as(s.config)
	s.awaitAllowed(s.account, "create")
	return s
}

func (s *shop) as(config *rest.Config) *shell {
	file, err := server.Kubeconfig(config, s.namespace)
	require.NoError(s.t, err)
	return s.with("KUBECONFIG=" + file)
}

func (s *shop) admin() *shell { return s.as(server.Admin()) }

func (s *shop) user(rules testenv.Rules) *testenv.User {
	user, err := server.User(s.namespace, rules, "billing")
	require.NoError(s.t, err)
	return user
}

func (s *shop) do(method, resource, name string, in, out any) {
	s.t.Helper()
	require.NoError(s.t, server.Do(method, testenv.Path(resource, s.namespace, name), in, out))
}

func example(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "manifests", name))
	require.NoError(t, err)
	return string(text)
}

// apply creates the objects of a manifest, and refuses unknown fields.
func (s *shop) apply(manifest string) {
	s.t.Helper()
	for documents := yaml.NewDecoder(strings.NewReader(manifest)); ; {
		var o object
		err := documents.Decode(&o)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(s.t, err)
		root := "/apis/" + o["apiVersion"].(string)
		if root == "/apis/v1" {
			root = "/api/v1"
		}
		path := root + "/namespaces/" + s.namespace + "/" + strings.ToLower(o["kind"].(string)) + "s?fieldValidation=Strict"
		require.NoError(s.t, server.Do(http.MethodPost, path, o, nil))
	}
}

func (s *shop) awaitAllowed(user, verb string) {
	review := object{"spec": object{"user": user, "resourceAttributes": object{
		"verb": verb, "group": "coordination.k8s.io", "resource": "leases", "namespace": s.namespace, "name": "billing",
	}}}
	require.Eventually(s.t, func() bool {
		var reply struct{ Status struct{ Allowed bool } }
		return server.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &reply) == nil && reply.Status.Allowed
	}, patience, tick)
}

type storedLease struct {
	Metadata struct{ ResourceVersion string }
	Spec     struct{ HolderIdentity, RenewTime string }
}

// lease is zero if there is none.
func (s *shop) lease() (lease storedLease) {
	err := server.Do(http.MethodGet, testenv.Path("leases", s.namespace, "billing"), nil, &lease)
	if !apierrors.IsNotFound(err) {
		require.NoError(s.t, err)
	}
	return lease
}

// plantLease stores a record as client-go does, which nobody renews.
func (s *shop) plantLease(holder string, seconds int) {
	s.do(http.MethodPost, "leases", "", object{"metadata": object{"name": "billing"}, "spec": object{
		"holderIdentity": holder, "leaseDurationSeconds": seconds, "leaseTransitions": 7,
		"acquireTime": "2020-01-01T00:00:00.000000Z", "renewTime": "2020-01-01T00:00:00.000000Z",
	}}, nil)
}

// lead starts a sidecar and waits until it has the locks.
func (s *shell) lead(identity, locks string) *process {
	p := s.start("run " + endless + " --identity " + identity + " " + locks)
	p.says("acquired the lock")
	return p
}
