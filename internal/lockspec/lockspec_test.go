package lockspec

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var accepted = map[string]Lock{
	"lease/billing":                     {Lease, "", "billing"},
	" Lease/shop/billing\r\n":           {Lease, "shop", "billing"},
	"lease.coordination.k8s.io/billing": {Lease, "", "billing"},
	"configmap/shop/billing":            {ConfigMap, "shop", "billing"},
	"cm/billing":                        {ConfigMap, "", "billing"},
	"postgres/shop/billing":             {Postgres, "", "shop/billing"},
	"file//run/lock/billing":            {File, "", "/run/lock/billing"},
	"etcd/billing":                      {Etcd, "", "billing"},
	"etcd//apps/<請求> a_b":               {Etcd, "", "/apps/<請求> a_b"},
}

var refused = map[string]string{
	"":                                   "is empty",
	"/tmp/billing":                       "has no kind",
	"billing":                            "has no kind",
	"shop/billing":                       `unknown kind "shop"`,
	"lease":                              "has no name",
	"lease/shop/":                        "has no name",
	"lease//billing":                     "empty namespace",
	"postgres://u:p@db/shop":             "give that as --postgres",
	"lease/a/b/c":                        "too many parts",
	"etcd/a\x1b[2Jb":                     "control characters",
	"etcd/\xff":                          "not UTF-8",
	"etcd/" + strings.Repeat("x", 1<<12): "at most 2048",
}

func TestParse(t *testing.T) {
	for text, want := range accepted {
		got, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, reason := range refused {
		_, err := Parse(text)
		assert.ErrorContains(t, err, reason)
	}
}

func FuzzParse(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := Parse(text)
		if err != nil {
			assert.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
			return
		}
		assert.NotEmpty(t, lock.Name)
		if len(lock.String()) <= maxLength {
			again, err := Parse(lock.String())
			require.NoError(t, err)
			assert.Equal(t, lock, again)
		}
	})
}
