package connect_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func dial(t *testing.T, args ...string) driver.Conn {
	var flags connect.Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Bind(set)
	require.NoError(t, set.Parse(args))
	locks, err := flags.Locks()
	require.NoError(t, err)
	conn := locks[0].Dial(false)
	t.Cleanup(conn.Close)
	return conn
}

func TestOIDCAuthProviderRefreshesAndSavesItsToken(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	server, err := testenv.StartKube(testenv.KubeOptions{})
	require.NoError(t, err)
	defer server.Close()
	namespace, err := server.Namespace()
	require.NoError(t, err)
	user, err := server.User(namespace, testenv.Rules{"leases": {"get"}})
	require.NoError(t, err)
	// A service account's token is a JWT that the server accepts.
	token := user.Config().BearerToken
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"token_endpoint": "http://" + r.Host, "access_token": "unused", "id_token": token})
	}))
	defer issuer.Close()

	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: test, refresh-token: r}}}}]
`, server.Addr, server.CA.File, issuer.URL), 0o600))

	_, err = dial(t, "--kubeconfig", file, "--lock", "lease/"+namespace+"/billing").Get(t.Context())
	require.NoError(t, err)
	saved, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(saved), token)
}

func TestEtcdFilesMayAllBeReplaced(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	etcd, err := testenv.StartEtcd(testenv.EtcdOptions{TLS: true})
	require.NoError(t, err)
	defer etcd.Close()
	dir := t.TempDir()
	install := func(ca *testenv.CA) {
		pair, err := ca.Issue("root")
		require.NoError(t, err)
		for name, source := range map[string]string{"ca": ca.File, "cert": pair.CertFile, "key": pair.KeyFile} {
			content, err := os.ReadFile(source)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	former, err := testenv.NewCA(t.TempDir())
	require.NoError(t, err)
	install(former)
	conn := dial(t, "--lock", "etcd/billing", "--endpoints", etcd.Members[0].URL(),
		"--cacert", filepath.Join(dir, "ca"), "--cert", filepath.Join(dir, "cert"), "--key", filepath.Join(dir, "key"))
	_, err = conn.Get(t.Context())
	require.ErrorContains(t, err, "unknown authority")

	install(etcd.CA)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := conn.Get(t.Context())
		assert.NoError(c, err)
	}, 30*time.Second, 50*time.Millisecond)
}

func TestPlainEtcdEndpointIgnoresTheFiles(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	etcd, err := testenv.StartEtcd(testenv.EtcdOptions{})
	require.NoError(t, err)
	defer etcd.Close()
	ca, err := testenv.NewCA(t.TempDir())
	require.NoError(t, err)
	_, err = dial(t, "--lock", "etcd/billing", "--endpoints", etcd.Members[0].URL(), "--cacert", ca.File).Get(t.Context())
	assert.NoError(t, err)
}
