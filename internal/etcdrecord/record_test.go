package etcdrecord_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
)

const nonce = "KQ3M5ZB7XW2HN4RT6YVCDFGJLP"

var write = driver.Write{
	Claim: driver.Claim{
		Holder: "billing-0_5f3a9c1e7b2d4801", Token: 1798880400000000, Duration: 15 * time.Second,
		Acquired: time.Date(2027, time.January, 2, 9, 0, 0, 0, time.UTC),
	},
	Seq: 7, Time: time.Date(2027, time.January, 2, 9, 0, 2, 500000000, time.UTC),
}

// fixture reads a record as version 1 stores it. Replicas of different releases
// share locks, so these files never change.
func fixture(t testing.TB, name string) []byte {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return bytes.TrimSpace(text)
}

func TestVersion1(t *testing.T) {
	held, released := fixture(t, "v1-held.json"), fixture(t, "v1-released.json")
	assert.Equal(t, string(held), string(etcdrecord.Held(write, 3, nonce)))
	assert.Equal(t, string(released), string(etcdrecord.Released(write, 3, nonce)))

	want := driver.Record{State: driver.Released, Token: write.Token, Duration: write.Duration, Transitions: 3, Acquired: write.Acquired, Renewed: write.Time}
	got := etcdrecord.Parse(released)
	want.Rest = got.Rest
	assert.Equal(t, want, got)

	got = etcdrecord.Parse(held)
	want.State, want.Holder, want.Native, want.Seq, want.Rest = driver.Held, write.Holder, true, 7, got.Rest
	assert.Equal(t, want, got)
}

func TestHeldPrefixMatchesOnlyItsClaim(t *testing.T) {
	prefix := etcdrecord.HeldPrefix(write.Holder)
	assert.True(t, bytes.HasPrefix(etcdrecord.Held(write, 0, nonce), prefix))
	assert.False(t, bytes.HasPrefix(etcdrecord.Released(write, 0, nonce), prefix))
	for _, suffix := range []string{"0", `",`, `","token":1_0`} {
		other := write
		other.Holder += suffix
		assert.False(t, bytes.HasPrefix(etcdrecord.Held(other, 0, nonce), prefix), other.Holder)
	}
}

func TestOneWriteStoredTwiceDiffers(t *testing.T) {
	first, second := etcdrecord.Parse(etcdrecord.Held(write, 0, "A")), etcdrecord.Parse(etcdrecord.Held(write, 0, "B"))
	assert.False(t, first.Equal(&second))
}

func TestEditedRecords(t *testing.T) {
	held := string(fixture(t, "v1-held.json"))
	for name, c := range map[string]struct {
		value string
		state driver.State
		token uint64
	}{
		"marked released": {strings.Replace(held, `"held"`, `"released"`, 1), driver.Blanked, write.Token},
		"holder cleared":  {strings.Replace(held, write.Holder, "", 1), driver.Blanked, write.Token},
		"token raised":    {strings.Replace(held, `"token":1`, `"token":2`, 1), driver.Held, write.Token + 1e15},
		"indented":        {strings.ReplaceAll(held, `,"`, ",\r\n  \""), driver.Held, write.Token},
		"later version":   {`{"version":2,"state":{"released":true},"token":9,"duration":"1m"}`, driver.Garbled, 9},
		"bare duration":   {strings.Replace(held, `"15s"`, `15`, 1), driver.Garbled, write.Token},
		"cut short":       {held[:len(held)/2], driver.Garbled, 0},
		"empty":           {"\n", driver.Blanked, 0},
		"empty object":    {"{}", driver.Garbled, 0},
		"null":            {"null", driver.Garbled, 0},
	} {
		got := etcdrecord.Parse([]byte(c.value))
		assert.Equal(t, c.state, got.State, name)
		assert.Equal(t, c.token, got.Token, name)
		assert.False(t, got.Native, name)
	}
}

func FuzzParse(f *testing.F) {
	held, released := fixture(f, "v1-held.json"), fixture(f, "v1-released.json")
	for _, seed := range [][]byte{
		held, released, nil, []byte(`{"version":1,"state":"released","duration":"1s"}`), []byte(`,"sum":"00000000"}`),
		append(bytes.Clone(released), held...), []byte(`{"version":1,"token":-1,"duration":"-9h"}`), []byte("\xff\x00"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		got := etcdrecord.Parse(value)
		require.NotEqual(t, driver.Absent, got.State)
		require.Equal(t, bytes.Equal(value, released), got.State == driver.Released, "only the real release is free")
		require.Equal(t, bytes.Equal(value, held), got.Native, "only the real claim can be proven dead")
		require.Equal(t, got.State == driver.Held, got.Holder != "")
		require.GreaterOrEqual(t, got.Duration, time.Duration(0))
		longer := etcdrecord.Parse(append(bytes.Clone(value), ' '))
		require.False(t, got.Equal(&longer), "a change must restart the wait")
	})
}
