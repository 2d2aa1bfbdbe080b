package kube_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestBadArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	good := full.Config()
	refused := func(message string, config *rest.Config, namespace, name string, options ...lease.Option) {
		t.Helper()
		lock, err := lease.New(config, namespace, name, options...)
		assert.Nil(t, lock)
		if assert.ErrorContains(t, err, message) {
			assert.True(t, strings.HasPrefix(err.Error(), "lease: "), err)
		}
	}
	for _, name := range []string{"", "a b", `a"b`, "a/b", "..", "a_b", "<script>", "Billing", "замок", "a,b=c", strings.Repeat("a", 254)} {
		refused("can't be the name of a Lease", good, "shop", name)
	}
	for _, namespace := range []string{"a.b", "a/b", " shop", strings.Repeat("a", 64)} {
		refused("can't be the name of a namespace", good, namespace, "lock")
	}

	junk := filepath.Join(t.TempDir(), "junk")
	require.NoError(t, os.WriteFile(junk, []byte("junk"), 0o600))
	for message, config := range map[string]*rest.Config{
		"is nil":             nil,
		"has no Host":        {},
		"https or http URL":  {Host: "ftp://127.0.0.1"},
		"root certificates":  {Host: good.Host, TLSClientConfig: rest.TLSClientConfig{CAFile: junk}},
		"client certificate": {Host: good.Host, TLSClientConfig: rest.TLSClientConfig{CertFile: junk, KeyFile: junk}},
		"junk.missing":       {Host: good.Host, BearerTokenFile: junk + ".missing"},
		"but not both":       {Host: good.Host, BearerToken: "t", Username: "u"},
		"both a Transport":   {Host: good.Host, Transport: new(http.Transport), TLSClientConfig: good.TLSClientConfig},
	} {
		refused(message, config, "shop", "lock")
	}

	other, err := configmap.NewTransport(full.Config())
	require.NoError(t, err)
	for message, option := range map[string]lease.Option{
		"an option is nil":      nil,
		`"a b"="c" can't be`:    lease.WithLabels(map[string]string{"a b": "c"}),
		`"a"="c d" can't be`:    lease.WithLabels(map[string]string{"a": "c d"}),
		`a UID ("")`:            lease.WithOwner(metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "p"}),
		"make one with":         lease.WithTransport(nil),
		"another *rest.Config;": lease.WithTransport(other),
	} {
		refused(message, good, "shop", "lock", option)
	}
}

func TestEmptyNamespaceIsThePodsOwn(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "shop")
	lock, err := configmap.New(full.Config(), "", "billing")
	require.NoError(t, err)
	assert.Equal(t, "configmap/shop/billing", lock.Stores()[0].Name())
}

func TestLocationNamesTheServerAndNoSecret(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{
		"https://user:secret@LocalHost/k8s/clusters/east/?token=secret": "localhost:443/k8s/clusters/east",
		"https://[::1]:6443": "[::1]:6443",
		"127.0.0.1":          "127.0.0.1:80",
	} {
		store := newPlace(t, kuberecord.Lease).lock(&rest.Config{Host: host}, lease.WithEvents()).Stores()[0]
		assert.Equal(t, want, store.(driver.Locator).Location())
	}
}

func TestConstructorDoesNotConnect(t *testing.T) {
	t.Parallel()
	wire := tcpRelay(t, server.Addr)
	store := newPlace(t, kuberecord.Lease).lock(testenv.Via(full.Config(), wire.Addr())).Stores()[0]
	store.Dial(true).Close()
	conn := store.Dial(false)
	defer conn.Close()
	get(t, conn)
	assert.Equal(t, 1, wire.Stats().Accepted)
	assert.NotImplements(t, (*driver.Announcer)(nil), store)
}

func TestLabelsAndOwner(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		ours := object{"apiVersion": "apps/v1", "kind": "Deployment", "name": "billing", "uid": "1"}
		theirs := object{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "old", "uid": "2", "controller": true}
		options := []lease.Option{
			lease.WithLabels(map[string]string{"app": "billing"}),
			configmap.WithOwner(metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "billing", UID: "1", Controller: new(true)}),
		}
		afterTwoTerms := func(p place) object {
			conn := p.dial(server.Admin(), options...)
			newClaim().acquire(t, conn)
			newClaim().acquire(t, conn)
			return p.read()["metadata"].(object)
		}

		existing := newPlace(t, kind)
		require.NoError(t, existing.create(object{"metadata": object{"labels": object{"team": "x"}, "ownerReferences": []object{theirs}}}))
		metadata := afterTwoTerms(existing)
		assert.Equal(t, object{"app": "billing", "team": "x"}, metadata["labels"])
		assert.Equal(t, []any{theirs, ours}, metadata["ownerReferences"], "an object has one controller at most")

		ours["controller"] = true
		metadata = afterTwoTerms(newPlace(t, kind))
		assert.Equal(t, object{"app": "billing"}, metadata["labels"])
		assert.Equal(t, []any{ours}, metadata["ownerReferences"])
	})
}

func TestEvents(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p := isolatedPlace(t, kind)
		p.name = strings.Repeat("a", 49) + "." + strings.Repeat("b", 203)
		allowed := rules(testenv.AllVerbs)
		user := p.user(allowed)

		denied := campaign(t, p.lock(user.Config(), lease.WithEvents()), "unheard", steady)
		denied.awaitTerm()
		denied.awaitLog("not allowed to create events")
		denied.stop()

		allowed = rules(testenv.AllVerbs)
		allowed["events"] = []string{"create"}
		require.NoError(t, user.SetRules(allowed))
		const identity = `<script> "a/b_c" ёж`
		c := campaign(t, p.lock(user.Config(), configmap.WithEvents()), identity, steady)
		c.awaitTerm()
		seen := get(t, p.dial(user.Config()))
		assert.Equal(t, identity, seen.Identity())
		c.stop()

		var list struct {
			Items []struct {
				Message        string
				InvolvedObject struct{ Kind, Name, UID string }
			}
		}
		require.NoError(t, server.Do(http.MethodGet, testenv.Path("events", p.namespace, ""), nil, &list))
		var messages []string
		for _, event := range list.Items {
			messages = append(messages, event.Message)
			about := event.InvolvedObject
			assert.Equal(t, []string{string(kind), p.name, seen.Origin}, []string{about.Kind, about.Name, about.UID})
		}
		assert.ElementsMatch(t, []string{identity + " became leader", identity + " stopped leading"}, messages)
	})
}
