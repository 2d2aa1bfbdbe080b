package kuberecord

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARenewalIsAReplacementOrNothing(t *testing.T) {
	spaced, err := os.ReadFile("testdata/format-1/lease-held.json")
	require.NoError(t, err)
	var compact bytes.Buffer
	require.NoError(t, json.Compact(&compact, spaced))
	annotated := func(member string) string {
		return strings.Replace(compact.String(), `"annotations":{`, `"annotations":{`+member+",", 1)
	}
	for name, c := range map[string]struct {
		stored  string
		seconds int64
		cheap   bool
	}{
		"as the server has it":      {compact.String(), 15, true},
		"beside a copy of itself":   {annotated(`"last-applied":` + string(encode(compact.String()))), 15, true},
		"beside a member like ours": {annotated(`"renewTime":"2026-03-01T09:00:12.123456Z"`), 15, false},
		"spaced otherwise":          {string(spaced), 15, false},
		"with a longer lease":       {compact.String(), 30, false},
	} {
		object, err := Lease.Parse([]byte(c.stored))
		require.NoError(t, err, name)
		next := object.Fields
		next.Mark.Seq, next.Spec.Renewed, next.Spec.Seconds = 10, next.Spec.Renewed.Add(2*time.Second), c.seconds
		if body := object.Renewal(&next); assert.Equal(t, c.cheap, body != nil, name) && c.cheap {
			want, err := object.Replacement(&next, Extras{})
			require.NoError(t, err)
			assert.JSONEq(t, string(want), string(body), name)
		}
	}
}
