package driver

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const heldV1 = `{"leasehold":1,"origin":"O","holder":"billing-0_9f86","token":1772355600123456,"transitions":4,` +
	`"request":{"token":1772355600123456,"stage":"asked","writer":9},"revision":12,"seq":7,"durationNanos":15000000000,` +
	`"maxDurationNanos":120000000000,"acquired":"2026-03-01T09:00:00Z","renewed":"2026-03-01T09:00:12Z","card":{"priority":5}}` + "\n"

func TestFormatOneStaysAsItIs(t *testing.T) {
	acquired := time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)
	want := Observation{
		Record: Record{
			State: Held, Holder: "billing-0_9f86", Native: true, Seq: 7, Token: 1772355600123456, Duration: 15 * time.Second,
			MaxDuration: 2 * time.Minute, Transitions: 4, Acquired: acquired, Renewed: acquired.Add(12 * time.Second), Card: Card{Priority: 5},
		},
		Request: &Request{Token: 1772355600123456, Stage: Asked, Writer: 9}, Revision: 12, Origin: "O",
	}
	assert.Equal(t, want, decodeKV([]byte(heldV1)))
	data, err := encodeKV(&want)
	require.NoError(t, err)
	assert.Equal(t, heldV1, string(data))
}

var edits = []struct {
	from, to string
	want     State
}{
	{`"leasehold":1`, `"leasehold":2`, Garbled},
	{`"seq":7`, `"seq":"seven"`, Garbled},
	{`"seq":7`, `"released":true`, Garbled},
	{`"origin":"O",`, ``, Garbled},
	{`"billing-0_9f86"`, `""`, Blanked},
	{`"holder":"billing-0_9f86"`, `"released":true`, Released},
	{`"seq":7`, `"later":[1]`, Held},
	{`"writer":9`, `"writer":"x"`, Held},
	{`{"priority":5}`, `3`, Held},
}

func TestEditedRecordKeepsItsTokenAndItsWait(t *testing.T) {
	for _, edit := range edits {
		r := DecodeKV([]byte(strings.Replace(heldV1, edit.from, edit.to, 1)))
		assert.Equal(t, edit.want, r.State, edit.to)
		assert.EqualValues(t, 1772355600123456, r.Token, edit.to)
		assert.Equal(t, []time.Duration{15 * time.Second, 2 * time.Minute}, []time.Duration{r.Duration, r.MaxDuration}, edit.to)
	}
}

func TestTornRecordIsGarbled(t *testing.T) {
	for end := range len(heldV1) - 1 {
		assert.Equal(t, Garbled, DecodeKV([]byte(heldV1[:end])).State)
	}
}

func FuzzDecodeKV(f *testing.F) {
	for _, edit := range edits {
		f.Add([]byte(strings.Replace(heldV1, edit.from, edit.to, 1)))
	}
	f.Add([]byte(`{"leasehold":1,"origin":",\"revision\":","holder":"\ud800_a","durationNanos":-1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		seen := decodeKV(data)
		require.NotEqual(t, Absent, seen.State)
		require.Equal(t, seen.State == Held, seen.Holder != "")
		require.GreaterOrEqual(t, min(seen.Duration, seen.MaxDuration), time.Duration(0))
		// A time at the edge of the calendar may have no form in UTC.
		if written, err := encodeKV(&seen); err == nil && seen.State != Garbled {
			again := decodeKV(written)
			require.True(t, again.Equal(&seen.Record), "%+v became %+v", seen, again)
			require.Equal(t, seen.Request, again.Request)
			require.Equal(t, seen.State != Released, bytes.HasPrefix(written, claimPrefix(&seen)))
		}
	})
}
