package printable_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/printable"
)

func TestText(t *testing.T) {
	for given, want := range map[string]string{
		`pod "0" <b> リーダー`:         `pod "0" <b> リーダー`,
		"a\x1b[2Jb":                `"a\x1b[2Jb"`,
		"a\nb\u009b\u202e":         `"a\nb\u009b\u202e"`,
		"\xff":                     `"\xff"`,
		strings.Repeat("é", 50000): strings.Repeat("é", 512) + "…",
	} {
		require.Equal(t, want, printable.Text(given))
	}
}
