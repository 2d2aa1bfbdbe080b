package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoShowsEveryHandover(t *testing.T) {
	if testing.Short() {
		t.Skip("needs etcd")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 6*time.Second, false), &out)
	assert.Equal(t, 3, strings.Count(out.String(), "after the last invoice of"), &out)
	assert.Contains(t, out.String(), "lost the lock")
}
