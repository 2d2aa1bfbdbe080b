package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

const module = "github.com/leasehold/leasehold"

// This tests the last commit, not the working tree. It isn't parallel, as a compiler would starve the elections.
func TestOutsideOperatorBuildsFromAGitURLAndReconciles(t *testing.T) {
	s, dir, root := newSite(t, kube), t.TempDir(), testenv.Root()
	// Known checksums spare a trip to the checksum database.
	for _, file := range []string{"main.go", filepath.Join(root, "go.sum")} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o600))
	}
	env := []string{
		"GOPRIVATE=" + module, "GOWORK=off", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	testenv.Output(t.Context(), t, dir, env, "go", "mod", "init", "example.com/outside")
	testenv.Output(t.Context(), t, dir, env, "go", "mod", "edit", "-require="+module+"@"+testenv.Output(t.Context(), t, root, nil, "git", "rev-parse", "HEAD"))
	testenv.Output(t.Context(), t, dir, env, "go", "build", race, "-mod=mod", "-ldflags=-s -w", "-o", "outside")

	d := s.deploy(t)
	d.start(filepath.Join(dir, "outside"))
	d.awaitAll(s.objects, 0)
}

func TestOnlyPackageOperatorLinksControllerRuntime(t *testing.T) {
	packages := testenv.Output(t.Context(), t, testenv.Root(), nil, "go", "list", "-f",
		`{{.ImportPath}} {{.Deps}}`, "./...")
	var linkers []string
	for line := range strings.Lines(packages) {
		if name, deps, _ := strings.Cut(line, " "); strings.Contains(deps, "sigs.k8s.io/controller-runtime") {
			linkers = append(linkers, name)
		}
	}
	assert.Equal(t, []string{module + "/operator", module + "/operator/example"}, linkers)
}
