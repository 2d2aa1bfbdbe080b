package kubeservice

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/electiontest"
)

func FuzzSliceNamesOneAddressOrNone(f *testing.F) {
	const edited = `{"metadata":{"resourceVersion":"4","annotations":{"leasehold/token":"-9","leasehold/ended":"3"}},` +
		`"addressType":"IPv4","endpoints":[{"addresses":["10.0.0.8"]},{"addresses":null}]}`
	f.Add("10.0.0.7:8080", `{"spec":{"ports":[{"port":80,"targetPort":"http"}]}}`, edited)
	f.Add("[::ffff:10.0.0.7]:1", `{"spec":{"ports":[{"name":"a","targetPort":1},{"name":"b","targetPort":2}]}}`, edited)
	f.Add("[fd00::7]:8080", `{}`, `{"addressType":"IPv6"}`)
	f.Fuzz(func(t *testing.T, addressText, serviceText, sliceText string) {
		address, err := parseAddress(addressText)
		holder := tenant{Service: &Service{name: "a", address: address}, term: electiontest.NewLeaderWithToken(t.Context(), 7).Term(), service: new(service)}
		var stored slice
		if err != nil || json.Unmarshal([]byte(serviceText), holder.service) != nil || json.Unmarshal([]byte(sliceText), &stored) != nil {
			return
		}
		before, written := stored.token(), []*slice{stored.cleared(7)}
		require.Empty(t, written[0].Endpoints)
		if pointing, err := holder.pointing(&stored); err == nil {
			require.Len(t, pointing.Endpoints, 1)
			require.Equal(t, []string{address.Addr().String()}, pointing.Endpoints[0].Addresses)
			require.False(t, pointing.equal(pointing.cleared(7)), "a clearing must fail a late write")
			written = append(written, pointing)
		}
		for _, next := range written {
			require.EqualValues(t, 7, next.token())
			require.Equal(t, stored.Metadata.ResourceVersion, next.Metadata.ResourceVersion)
		}
		require.Equal(t, before, stored.token(), "what was read is compared afterwards")
	})
}
