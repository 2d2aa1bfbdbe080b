package kube

import (
	"os"
	"path/filepath"
	"strings"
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

func TestSiblingsNameMustFit(t *testing.T) {
	s := &store{kind: "Lease", namespace: "shop", name: strings.Repeat("n", 246)}
	_, err := s.Sibling("seat-1")
	assert.NoError(t, err)
	_, err = s.Sibling("seat-10")
	assert.ErrorContains(t, err, "can't be the name of a Lease")
}
