package testenv_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func startEtcd(t *testing.T, options testenv.EtcdOptions) (*testenv.Etcd, *clientv3.Client) {
	t.Helper()
	etcd, err := testenv.StartEtcd(options)
	require.NoError(t, err)
	t.Cleanup(etcd.Close)
	client, err := clientv3.New(etcd.Config())
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return etcd, client
}

func TestEtcdLeaderMovesAndIsReplaced(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	etcd, _ := startEtcd(t, testenv.EtcdOptions{Members: 3})
	leader := func() *testenv.EtcdMember {
		m, err := etcd.Leader()
		require.NoError(t, err)
		return m
	}
	for _, m := range etcd.Members[:2] {
		require.NoError(t, etcd.MoveLeader(m))
		assert.Same(t, m, leader())
	}
	etcd.Members[1].Kill()
	assert.NotSame(t, etcd.Members[1], leader())
	require.NoError(t, etcd.Members[1].Start())
	assert.True(t, etcd.Members[1].Running())
}

func TestEtcdRestoreRewindsOverTLS(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	etcd, client := startEtcd(t, testenv.EtcdOptions{TLS: true})
	member := etcd.Members[0]
	before, err := client.Put(t.Context(), "key", "old")
	require.NoError(t, err)
	member.Kill()
	snapshot, err := member.Snapshot()
	require.NoError(t, err)
	require.NoError(t, member.Start())
	_, err = client.Put(t.Context(), "key", "new")
	require.NoError(t, err)

	member.Kill()
	require.NoError(t, member.Restore(snapshot))
	require.NoError(t, member.Start())
	after, err := client.Get(t.Context(), "key")
	require.NoError(t, err)
	assert.Equal(t, "old", string(after.Kvs[0].Value))
	assert.Equal(t, before.Header.Revision, after.Header.Revision)
}

func TestServerThatCannotStartShowsItsLog(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	_, err := testenv.StartEtcd(testenv.EtcdOptions{Flags: []string{"--no-such-flag"}})
	require.ErrorContains(t, err, "no-such-flag")
}

func TestKubeEnforcesRulesAcrossARestart(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	kube, err := testenv.StartKube(testenv.KubeOptions{})
	require.NoError(t, err)
	t.Cleanup(kube.Close)
	namespace, err := kube.Namespace()
	require.NoError(t, err)
	user, err := kube.User(namespace, testenv.Rules{"leases": {"get"}}, "lock")
	require.NoError(t, err)
	get := func(config *rest.Config, resource, name string) int {
		file, err := kube.Kubeconfig(config, namespace)
		require.NoError(t, err)
		config, err = clientcmd.BuildConfigFromFlags("", file)
		require.NoError(t, err)
		client, err := rest.HTTPClientFor(config)
		require.NoError(t, err)
		response, err := client.Get(config.Host + testenv.Path(resource, namespace, name))
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	byCert, err := user.CertConfig()
	require.NoError(t, err)
	for _, config := range []*rest.Config{user.Config(), byCert} {
		assert.Equal(t, http.StatusNotFound, get(config, "leases", "lock"))
		assert.Equal(t, http.StatusForbidden, get(config, "leases", "other"))
		assert.Equal(t, http.StatusForbidden, get(config, "configmaps", "lock"))
	}

	kube.Kill()
	require.NoError(t, kube.Start())
	require.NoError(t, user.SetRules(testenv.Rules{"configmaps": {"get"}}))
	assert.Equal(t, http.StatusForbidden, get(user.Config(), "leases", "lock"))
	assert.Equal(t, http.StatusNotFound, get(user.Config(), "configmaps", "lock"))
}

func TestEmptyAssetsDirectoryIsNamed(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	_, err := testenv.KubeBinary()
	require.ErrorContains(t, err, "KUBEBUILDER_ASSETS")
}
