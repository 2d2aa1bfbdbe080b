package kuberecord

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The first release decodes these fields of the mark, and ignores others. With the
// same spec and the same fields, it reads the same as from a plain record.
func TestFirstReleaseReadsAMarkWithAMaximum(t *testing.T) {
	plain, stretching := sampleWrite(), sampleWrite()
	stretching.MaxDuration = 2 * time.Minute
	for _, write := range []func(*Fields) (Fields, Fields){
		func(f *Fields) (Fields, Fields) { return f.Acquire(plain), f.Acquire(stretching) },
		func(f *Fields) (Fields, Fields) { return f.Release(plain), f.Release(stretching) },
	} {
		old, next := write(new(Fields))
		var got, want struct {
			Format      int
			Holder      string
			Token, Seq  uint64
			Transitions *int64
			Released    bool
		}
		require.NoError(t, json.Unmarshal([]byte(next.Mark.text()), &got))
		require.NoError(t, json.Unmarshal([]byte(old.Mark.text()), &want))
		assert.Equal(t, want, got)
		assert.Equal(t, old.Spec, next.Spec)

		assert.Contains(t, next.Mark.text(), `"maxDuration":"2m0s"`)
		assert.Equal(t, next.Mark, parseMark(next.Mark.text()))
		assert.Equal(t, stretching.MaxDuration, next.Deleted().MaxDuration)
	}
	assert.Equal(t, 2*time.Minute, parseMark(`{"format":2,"maxDuration":"2m"}`).MaxDuration)
}
