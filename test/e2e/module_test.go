package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

const module = "github.com/leasehold/leasehold"

// This tests the last commit, not the working tree.
func TestOutsideProgramBuildsAndLeads(t *testing.T) {
	skipIfShort(t)
	dir, root := t.TempDir(), testenv.Root()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/outside")))
	// Known checksums spare a trip to the checksum database.
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	env := []string{
		"GOPRIVATE=" + module, "GOWORK=off", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	commit := testenv.Output(t.Context(), t, root, nil, "git", "rev-parse", "HEAD")
	testenv.Output(t.Context(), t, dir, env, "go", "mod", "init", "example.com/outside")
	testenv.Output(t.Context(), t, dir, env, "go", "mod", "edit", "-require="+module+"@"+commit)
	testenv.Output(t.Context(), t, dir, env, "go", "build", "-mod=mod", "-ldflags=-s -w", "-o", "outside")

	// Only now does the test run beside the elections, which a compiler would starve.
	s := newScene(t, brisk)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	said := testenv.Output(ctx, t, dir, nil, filepath.Join(dir, "outside"), s.kubeconfig(s.user.Config()), s.namespace, lockName)
	assert.Regexp(t, `^leading with token [1-9]\d*$`, said)
}

func TestPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	const etcd, kubernetes, clientset = "go.etcd.io/", "k8s.io/", "k8s.io/client-go/kubernetes"
	for pkg, unwanted := range map[string][]string{
		"election":             {etcd, kubernetes, module + "/backends/", "github.com/prometheus/"},
		"election/kubeservice": {etcd, clientset, "k8s.io/api/"},
		"backends/multi":       {etcd, kubernetes},
		"backends/file":        {etcd, kubernetes},
		"backends/postgres":    {etcd, kubernetes},
		"backends/memory":      {etcd, kubernetes},
		"backends/lease":       {etcd, clientset},
		"backends/configmap":   {etcd, clientset},
		"backends/etcd":        {kubernetes},
	} {
		linked := strings.Fields(testenv.Output(t.Context(), t, testenv.Root(), nil, "go", "list", "-deps", "./"+pkg))
		require.Contains(t, linked, module+"/election/driver")
		for backend, library := range map[string]string{"backends/postgres": "github.com/jackc/", "backends/file": "github.com/fsnotify/"} {
			if pkg != backend {
				unwanted = append(unwanted, module+"/"+backend, library)
			}
		}
		for _, dependency := range linked {
			for _, prefix := range unwanted {
				assert.False(t, strings.HasPrefix(dependency, prefix), "%s links %s", pkg, dependency)
			}
		}
	}
	assert.Equal(t, module+"/election/driver",
		testenv.Output(t.Context(), t, testenv.Root(), nil, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./election/driver"))
}
