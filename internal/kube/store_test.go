package kube

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPodNamespace(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "")
	file := filepath.Join(t.TempDir(), "namespace")
	_, err := podNamespace(file)
	assert.ErrorContains(t, err, "no namespace was given")

	require.NoError(t, os.WriteFile(file, []byte("shop\n"), 0o600))
	namespace, err := podNamespace(file)
	require.NoError(t, err)
	assert.Equal(t, "shop", namespace)
}
