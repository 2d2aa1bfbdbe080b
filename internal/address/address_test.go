package address_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/address"
)

func TestCheck(t *testing.T) {
	for _, good := range []string{"10.0.0.7:8080", "[fd00::7]:1", "billing-0.billing.shop.svc:65535", "my_host:80"} {
		require.NoError(t, address.Check(good))
		require.Equal(t, good, address.Clean(good))
	}
	for bad, reason := range map[string]string{
		"10.0.0.7":                       "a host and a port",
		"fd00::7:8080":                   "a host and a port",
		"http://billing":                 "without a scheme",
		"billing:80/admin":               "or a path",
		"billing:http":                   "port from 1",
		"billing:0":                      "port from 1",
		":8080":                          "that others reach",
		"0.0.0.0:8080":                   "that others reach",
		"user@billing:80":                "host name",
		"a\r\nHost.b:80":                 "host name",
		"[fe80::1%eth0]:80":              "host name",
		"-rf:80":                         "host name",
		strings.Repeat("a", 300) + ":80": "at most 259",
	} {
		require.ErrorContains(t, address.Check(bad), reason, bad)
		require.Empty(t, address.Clean(bad))
	}
}

func FuzzAnAddressIsTheWholeHostOfAURL(f *testing.F) {
	f.Add("10.0.0.7:8080")
	f.Add("[fd00::7]:1")
	f.Add("[10.0.0.7]:1")
	f.Fuzz(func(t *testing.T, text string) {
		if address.Check(text) != nil {
			return
		}
		parsed, err := url.Parse("http://" + text)
		require.NoError(t, err)
		require.Equal(t, text, parsed.Host)
	})
}
