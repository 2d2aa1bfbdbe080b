package file

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
)

func TestWriterOvertakenAfterItsComparisonFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	err := replace(t.Context(), path, "", []byte("slow"), func() {
		require.NoError(t, replace(t.Context(), path, "", []byte("fast"), func() {}))
	})
	require.ErrorIs(t, err, driver.ErrConflict)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "fast", string(data))
}
