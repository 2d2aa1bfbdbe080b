package etcd

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
)

const fuzzHolder = "pod_01"

// heldSnapshot has a record that fuzzHolder holds.
func heldSnapshot() *snapshot {
	keys := keysOf("billing")
	record := etcdrecord.Held(driver.Write{Claim: driver.Claim{Holder: fuzzHolder}, Seq: 1}, 0, "nonce")
	return &snapshot{keys: &keys, revision: 9, record: &mvccpb.KeyValue{Value: record, CreateRevision: 1}}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{`{"token":7,"stage":"asked","successor":"b","writer":1}`, `{"token":7,"stage":1}`, "null", "[", "", "\xff"} {
		f.Add([]byte(seed), int64(5))
	}
	f.Fuzz(func(t *testing.T, value []byte, revision int64) {
		s := heldSnapshot()
		without := s.observation()
		s.set(s.keys.request, &mvccpb.KeyValue{Value: value, ModRevision: revision})
		seen := s.observation()
		require.True(t, seen.Equal(&without.Record), "a request must restart no wait")
		_, asked, record := unpack(seen.Object)
		require.Equal(t, revision, asked)
		require.Equal(t, s.record.Value, record)
		if seen.Request != nil {
			require.NoError(t, json.Unmarshal(value, new(driver.Request)), "half of a request was believed")
		}
	})
}

func FuzzGuard(f *testing.F) {
	for _, seed := range []string{fuzzHolder, "", "pod", fuzzHolder + `",`, "\xff"} {
		f.Add([]byte(seed), int64(2))
	}
	f.Fuzz(func(t *testing.T, value []byte, created int64) {
		const sessionCreated = 5
		s := heldSnapshot()
		s.set(s.keys.sessions+"1f", &mvccpb.KeyValue{Lease: 0x1f, CreateRevision: sessionCreated})
		s.set(s.keys.guard, &mvccpb.KeyValue{Value: value, Lease: 1, CreateRevision: created})
		waits := bytes.Equal(value, []byte(fuzzHolder)) && created != 0 && created < sessionCreated
		require.Equal(t, waits, s.rival() == nil, "only the holder's own, older key keeps a session waiting")
	})
}

func FuzzSessionKey(f *testing.F) {
	for _, seed := range []string{"1f", "1F", "01f", "leasehold", "b.alive", "", "\xff"} {
		f.Add(seed, int64(0x1f))
	}
	f.Fuzz(func(t *testing.T, suffix string, lease int64) {
		s := heldSnapshot()
		key := s.keys.sessions + suffix
		s.set(key, &mvccpb.KeyValue{Lease: lease, CreateRevision: 5})
		if id, err := strconv.ParseInt(suffix, 16, 64); err != nil || id != lease {
			require.Nil(t, s.rival(), "a key that isn't named after its lease")
		} else if lease > 0 && !strings.ContainsAny(suffix[:1], "+0") && suffix == strings.ToLower(suffix) {
			require.NotNil(t, s.rival())
			require.True(t, s.keys.maySession(key), "the history must show what a read does")
		}
		s.set(key, nil)
		require.Nil(t, s.rival())
	})
}
