package kuberecord

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDataCountsOnlyWhileTheMarkRefersToIt(t *testing.T) {
	for _, kind := range []Kind{Lease, ConfigMap} {
		write := func(over *Object, data string) string {
			w := sampleWrite()
			w.Data = data
			body, err := over.Replacement(new(over.Acquire(w)), Extras{})
			require.NoError(t, err)
			return string(body)
		}
		withTable := write(parse(t, kind, stored(kind, "{}", "")), "table")
		table := parse(t, kind, []byte(withTable))
		assert.Equal(t, "table", table.Record().Data)
		assert.NotContains(t, write(table, ""), DataAnnotation)

		// The first release replaces the mark, and keeps other annotations.
		leftOver := strings.Replace(withTable, `,\"data\":true`, "", 1)
		assert.Empty(t, parse(t, kind, []byte(leftOver)).Record().Data)
	}
}
