package kube

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEventIsSplitAsADecoderWould(f *testing.F) {
	f.Add([]byte(`{"type":"MODIFIED","object":{"metadata":{"name":"a"}}}`))
	f.Add([]byte(`{"type":"MODIFIED","object":{},"type":"DELETED","object":{}}`))
	f.Add([]byte(`{"type":"ERROR","object":{"code":410,"message":"too old resource version: 1 (2)"}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		kind, object, err := splitEvent(line)
		if err != nil || !json.Valid(object) {
			return
		}
		var want struct {
			Type   string
			Object json.RawMessage
		}
		require.NoError(t, json.Unmarshal(line, &want))
		require.Equal(t, want.Type, kind)
		require.Contains(t, string(object), string(want.Object))
		require.Contains(t, string(object), string(likelyName(object)))
		require.NotEmpty(t, streamError(object).Error())
	})
}
