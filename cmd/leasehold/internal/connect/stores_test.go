//go:build unix

package connect

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAbsolutePathWithOneSlashIsPointedOut(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(t.TempDir())
	flags := Flags{locks: []string{"file" + dir + "/lock"}}
	_, err := flags.Locks()
	require.ErrorContains(t, err, "write file/"+dir+"/lock")

	require.NoError(t, os.MkdirAll("."+dir, 0o700))
	_, err = flags.Locks()
	require.NoError(t, err)
}
