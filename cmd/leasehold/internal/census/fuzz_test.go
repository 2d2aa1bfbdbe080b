package census

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

func FuzzPage(f *testing.F) {
	const meta = `"name":"a","namespace":"b","uid":"u","resourceVersion":"7","creationTimestamp":"2026-03-01T09:00:00Z"`
	for _, items := range []string{
		`null`, `[null,{},3]`,
		`[{"metadata":{` + meta + `,"labels":{"a":"b"}},"spec":{"holderIdentity":"h","leaseDurationSeconds":15,"leaseTransitions":12}}]`,
		`[{"metadata":{` + meta + `,"annotations":{"` + kuberecord.SpecAnnotation + `":"{\"holderIdentity\":\"h\"}"}}}]`,
		`[{"metadata":{` + meta + `,"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"p"}],"managedFields":[{"fieldsV1":{"f:data":{}}}]}}]`,
	} {
		f.Add([]byte(`{"kind":"List","metadata":{"resourceVersion":"9","continue":"c"},"items":` + items + `}`))
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		meta, err := readPage(json.NewDecoder(bytes.NewReader(page)), func(item []byte) error {
			require.True(t, json.Valid(item))
			for _, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
				if o, err := parse(kind, item); err == nil {
					require.Equal(t, o.seen.State == driver.Held, o.seen.Holder != "")
					require.Nil(t, o.seen.Object, "the next item overwrites these bytes")
				}
			}
			return nil
		})
		require.True(t, err != nil || meta.ResourceVersion != "", "a watch would start from nowhere")
	})
}
