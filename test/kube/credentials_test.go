package kube_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// rotateToken leads with the token in file until the server stops accepting that token.
func rotateToken(t *testing.T, format string, configure func(config *rest.Config, file string)) {
	t.Parallel()
	proxy, file := kubeRelay(t), filepath.Join(t.TempDir(), "token")
	store := func(token string) { require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, format, token), 0o600)) }
	config := proxy.Config(full.Config())
	old := config.BearerToken
	store(old)
	configure(config, file)
	c := campaign(t, newPlace(t, kuberecord.Lease).lock(config), "a", steady)
	term := c.awaitTerm()

	next, err := minimal.NewToken()
	require.NoError(t, err)
	store(next)
	var accepted atomic.Int64
	proxy.SetHook(func(r relay.Request) relay.Fault {
		if r.Header.Get("Authorization") == "Bearer "+old {
			return relay.Fault{Status: http.StatusUnauthorized}
		}
		accepted.Add(1)
		return relay.Fault{}
	})
	c.keeps(term, 5)
	assert.NotZero(t, accepted.Load())
}

func TestTokenFileRotates(t *testing.T) {
	rotateToken(t, "%s\n", func(config *rest.Config, file string) { config.BearerTokenFile = file })
}

func plugin(command string, args ...string) *clientcmdapi.ExecConfig {
	return &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: command, Args: args, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
}

const execCredential = `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`

func TestExecPluginRotates(t *testing.T) {
	rotateToken(t, execCredential, func(config *rest.Config, file string) {
		config.BearerToken, config.ExecProvider = "", plugin("cat", file)
	})
}

func TestCallEndsWhileAnExecPluginHangs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := full.Config()
	config.BearerToken, config.ExecProvider = "", plugin("sh", "-c", `while [ -d "$0" ]; do sleep 0.1; done`, dir)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := newPlace(t, kuberecord.Lease).dial(config).Get(ctx)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorIs(t, err, kube.ErrPluginHangs)
	assert.ErrorContains(t, err, `credential plugin "sh"`)
}

func TestLogNamesAPluginThatHangs(t *testing.T) {
	t.Parallel()
	config, file := full.Config(), filepath.Join(t.TempDir(), "credential")
	credential := fmt.Appendf(nil, execCredential, config.BearerToken)
	config.BearerToken, config.ExecProvider = "", plugin("sh", "-c", `while [ -d "${0%/*}" ] && [ ! -s "$0" ]; do sleep 0.1; done; cat "$0"`, file)
	c := campaign(t, newPlace(t, kuberecord.Lease).lock(config), "a", steady)
	eventually(t, "a failure is logged", func() bool { return strings.Contains(c.logged(), "level=WARN") })
	assert.Contains(t, c.logged(), `credential plugin \"sh\" has not returned`)

	require.NoError(t, os.WriteFile(file, credential, 0o600))
	c.awaitTerm()
}

func TestAuthorityFileRotates(t *testing.T) {
	t.Parallel()
	former, err := testenv.NewCA(t.TempDir())
	require.NoError(t, err)
	config := full.Config()
	config.CAFile = former.File
	conn := newPlace(t, kuberecord.Lease).dial(config)
	_, err = conn.Get(t.Context())
	require.ErrorContains(t, err, "unknown authority")

	current, err := os.ReadFile(server.CA.File)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(config.CAFile, current, 0o600))
	get(t, conn)
}

func TestClientCertificateRotates(t *testing.T) {
	t.Parallel()
	config, err := full.CertConfig()
	require.NoError(t, err)
	next, err := full.CertConfig()
	require.NoError(t, err)
	expiry := time.Now().Add(10 * time.Second)
	expireAt(t, config, expiry)
	c := campaign(t, newPlace(t, kuberecord.Lease).lock(config), "a", steady)
	term := c.awaitTerm()
	// A leader may dial anew at any time, so only an idle connection is sure to meet the refusal.
	idle := newPlace(t, kuberecord.Lease).dial(config)
	get(t, idle)

	require.NoError(t, os.Rename(next.CertFile, config.CertFile))
	require.NoError(t, os.Rename(next.KeyFile, config.KeyFile))
	time.Sleep(time.Until(expiry.Add(time.Second)))
	c.keeps(term, 5)
	_, err = idle.Get(t.Context())
	require.ErrorContains(t, err, "401", "the server checks the certificate at each request")
	get(t, idle)
}

// expireAt gives config a certificate that runs out at expiry.
func expireAt(t *testing.T, config *rest.Config, expiry time.Time) {
	read := func(file string) []byte {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		block, _ := pem.Decode(content)
		return block.Bytes
	}
	authority, err := x509.ParseCertificate(read(server.CA.File))
	require.NoError(t, err)
	authorityKey, err := x509.ParseECPrivateKey(read(filepath.Join(filepath.Dir(server.CA.File), "key.pem")))
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(read(config.CertFile))
	require.NoError(t, err)
	certificate.NotAfter = expiry
	der, err := x509.CreateCertificate(rand.Reader, certificate, authority, certificate.PublicKey, authorityKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(config.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
}
