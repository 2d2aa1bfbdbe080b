package kuberecord

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leasehold/leasehold/election/driver"
)

var kinds = []Kind{Lease, ConfigMap}

func fixture(t testing.TB, kind Kind, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", "format-1", strings.ToLower(string(kind))+"-"+name+".json"))
	require.NoError(t, err)
	return data
}

func parse(t *testing.T, kind Kind, data []byte) *Object {
	object, err := kind.Parse(data)
	require.NoError(t, err)
	return object
}

// Released versions read and write these files' format, so they never change.
func TestFormat1(t *testing.T) {
	w := sampleWrite()
	for _, kind := range kinds {
		theirs := parse(t, kind, fixture(t, kind, "client-go"))
		assert.Equal(t, "old-0", theirs.Record().Holder)
		held := theirs.Acquire(w)
		for name, fields := range map[string]Fields{"held": held, "released": held.Release(w)} {
			stored := fixture(t, kind, name)
			assert.Equal(t, fields, parse(t, kind, stored).Fields)
			written, err := theirs.Replacement(&fields, Extras{})
			require.NoError(t, err)
			assert.JSONEq(t, string(stored), string(written))
		}
	}
}

func TestClientGoReadsTheTimes(t *testing.T) {
	held := new(Fields).Acquire(sampleWrite())
	var lease struct{ RenewTime metav1.MicroTime }
	var configMap struct{ RenewTime metav1.Time }
	require.NoError(t, json.Unmarshal(Lease.specText(&held.Spec), &lease))
	require.NoError(t, json.Unmarshal(ConfigMap.specText(&held.Spec), &configMap))
	assert.Equal(t, held.Spec.Renewed, lease.RenewTime.UTC())
	assert.Equal(t, held.Spec.Renewed, configMap.RenewTime.UTC())
}

// stored builds an object around a record and a mark; "-" stands for none.
func stored(kind Kind, spec, mark string) []byte {
	annotations := map[string]string{}
	object := members{"kind": encode(kind)}
	var fields members
	if mark != "-" {
		annotations[MarkAnnotation] = mark
	}
	switch {
	case spec == "-":
	case kind == ConfigMap:
		annotations[SpecAnnotation] = spec
	case json.Unmarshal([]byte(spec), &fields) == nil:
		// The server drops fields that a Lease doesn't have, such as those in another case.
		known := leaseSpec(new(Fields))
		maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return known[key] == nil })
		object["spec"] = encode(fields)
	default:
		object["spec"] = encode(spec)
	}
	object["metadata"] = encode(members{"uid": encode("u"), "resourceVersion": encode("1"), "annotations": encode(annotations)})
	return encode(object)
}

const (
	clientGoRelease = `{"holderIdentity":"","leaseDurationSeconds":1,"acquireTime":null,"leaderTransitions":9,"leaseTransitions":9}`
	releasedMark    = `{"format":1,"holder":"a_1f","token":5,"seq":2,"transitions":9,"released":true}`
)

var garbage = []string{
	"", " ", "null", "{}", "[]", "7", `"x"`, "{", "\ufeff{}", releasedMark + "x", `{"holderIdentity":7}`, `{"released":true}`,
	`{"holderIdentity":"","renewTime":"yesterday"}`, `{"holderIdentity":"","leaseDurationSeconds":1e40}`,
	strings.Replace(releasedMark, `"format":1`, `"format":2`, 1), strings.Replace(releasedMark, "5", "-5", 1),
}

func TestGarbageIsGarbled(t *testing.T) {
	rests := map[string]bool{}
	for _, text := range garbage {
		record := parse(t, ConfigMap, stored(ConfigMap, text, releasedMark)).Record()
		assert.Equal(t, driver.Garbled, record.State, "record %q", text)
		assert.EqualValues(t, 5, record.Token)
		rests[record.Rest] = true
		for _, kind := range kinds {
			for _, spec := range []string{"-", clientGoRelease} {
				assert.Equal(t, driver.Garbled, parse(t, kind, stored(kind, spec, text)).Record().State, "mark %q", text)
			}
		}
	}
	assert.Len(t, rests, len(garbage), "different garbage must read as a change")
}

func TestTokenOfALaterFormatIsAFloor(t *testing.T) {
	object := parse(t, Lease, stored(Lease, "-", `{"format":2,"token":18446744073709551615,"holder":["a"]}`))
	assert.Equal(t, ^uint64(0), object.Record().Token)
}

func TestUnknownFieldsSurvive(t *testing.T) {
	object := parse(t, Lease, []byte(`{"kind":"Lease","later":[9007199254740993],
		"metadata":{"uid":"u","resourceVersion":"1","later":1},"spec":{"strategy":"OldestEmulationVersion"}}`))
	next := object.Acquire(sampleWrite())
	written, err := object.Replacement(&next, Extras{})
	require.NoError(t, err)
	for _, kept := range []string{`"later":[9007199254740993]`, `"later":1`, `"strategy":"OldestEmulationVersion"`} {
		assert.Contains(t, string(written), kept)
	}
}

// survives requires that whatever was read can be taken over and released.
func survives(t *testing.T, object *Object) {
	record := object.Record()
	require.GreaterOrEqual(t, record.Duration.Seconds(), 0.0)
	require.Equal(t, record.State == driver.Held, record.Holder != "")
	next := object.Acquire(sampleWrite())
	if patch := object.Patch(&next); patch != nil {
		require.True(t, json.Valid(patch))
	}
	_, _ = object.Replacement(&next, Extras{Labels: map[string]string{"a": "b"}, Owner: &Owner{UID: "1"}})
}

func FuzzRecord(f *testing.F) {
	for _, text := range append(garbage, "-", clientGoRelease, releasedMark) {
		f.Add(text, "-")
		f.Add(text, releasedMark)
		f.Add(clientGoRelease, text)
	}
	f.Fuzz(func(t *testing.T, spec, mark string) {
		for _, kind := range kinds {
			data := stored(kind, spec, mark)
			object, err := kind.Parse(data)
			if err != nil {
				continue // nested too deeply for encoding/json
			}
			survives(t, object)
			if state := object.Record().State; state == driver.Absent || state == driver.Released {
				var record struct{ HolderIdentity string }
				var annotation struct{ Format int }
				if kind == Lease {
					require.NoError(t, json.Unmarshal(data, &struct {
						Spec *struct{ HolderIdentity string }
					}{&record}))
				} else if spec != "-" {
					require.NoError(t, json.Unmarshal([]byte(spec), &record))
				}
				require.Empty(t, record.HolderIdentity, "free with record %q", spec)
				require.True(t, mark == "-" || json.Unmarshal([]byte(mark), &annotation) == nil && annotation.Format == 1, "free with mark %q", mark)
			}

			next := object.Acquire(sampleWrite())
			written, err := object.Replacement(&next, Extras{})
			if err == nil {
				require.Equal(t, next, parse(t, kind, written).Fields)
			}
		}
	})
}

func FuzzObject(f *testing.F) {
	for _, kind := range kinds {
		for _, name := range []string{"client-go", "held", "released"} {
			f.Add(fixture(f, kind, name))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range kinds {
			if object, err := kind.Parse(data); err == nil {
				require.NotZero(t, object.Observation().Revision)
				require.NotEmpty(t, object.Observation().Origin)
				survives(t, object)
			}
		}
	})
}
