package kuberecord

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRequestAndCardChangeNobodysWait(f *testing.F) {
	f.Add(`{"token":5,"stage":"outranks","successor":"b","priority":3,"writer":9}`, "10.0.0.7:8080", 5)
	f.Add(`{"token":-1}`, "\xff\"<", -1)
	f.Add(`null`, "", 0)
	f.Fuzz(func(t *testing.T, request, address string, priority int) {
		for _, kind := range kinds {
			plain := parse(t, kind, stored(kind, clientGoRelease, releasedMark))
			write := sampleWrite()
			write.Card.Address, write.Card.Priority = address, priority
			next := plain.Acquire(write)
			held, err := plain.Replacement(&next, Extras{})
			require.NoError(t, err)
			want := parse(t, kind, held).Record()
			require.True(t, want.Native)
			require.Equal(t, priority, want.Card.Priority)

			const annotations = `"annotations":{`
			asked := parse(t, kind, bytes.Replace(held, []byte(annotations), fmt.Appendf(nil, "%s%q:%s,", annotations, RequestAnnotation, encode(request)), 1))
			require.Equal(t, want, asked.Record())
			if found := asked.Observation().Request; found != nil {
				require.Equal(t, found, parseRequest(string(encode(found))))
			}
		}
	})
}
