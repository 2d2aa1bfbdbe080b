package etcdrecord_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/etcdrecord"
)

// The first release takes a record for a native claim or a release if these fields
// decode, the version is 1, and the sum covers all that precedes it.
func TestFirstReleaseReadsARecordWithAMaximumAndACard(t *testing.T) {
	w := write
	w.MaxDuration, w.Card.Address = 2*time.Minute, "10.0.0.7:8080"
	for state, value := range map[string][]byte{"held": etcdrecord.Held(w, 3, nonce), "released": etcdrecord.Released(w, 3, nonce)} {
		var got, want struct {
			Version, Transitions                              int64
			State, Holder, Duration, Acquired, Renewed, Nonce string
			Token, Seq                                        uint64
		}
		require.NoError(t, json.Unmarshal(value, &got))
		require.NoError(t, json.Unmarshal(fixture(t, "v1-"+state+".json"), &want))
		assert.Equal(t, want, got)
		body, sum, _ := bytes.Cut(value, []byte(`,"sum":"`))
		assert.Equal(t, fmt.Sprintf(`%08x"}`, crc32.ChecksumIEEE(body)), string(sum))

		assert.Contains(t, string(value), `"duration":"15s","maxDuration":"2m0s",`)
		assert.Equal(t, w.MaxDuration, etcdrecord.Parse(value).MaxDuration)
	}
	assert.Equal(t, w.MaxDuration, etcdrecord.Parse([]byte(`{"version":2,"maxDuration":"2m"}`)).MaxDuration)
}
