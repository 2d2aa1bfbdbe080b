package host

import (
	"net/http"
	"sync/atomic"
)

// Traffic is what the process has sent since it started.
type Traffic struct{ Requests, Writes int64 }

var requests, writes atomic.Int64

// Sent counts one request.
func Sent(write bool) {
	requests.Add(1)
	if write {
		writes.Add(1)
	}
}

// Counting is a WrapTransport that counts requests.
func Counting(next http.RoundTripper) http.RoundTripper { return counting{next} }

type counting struct{ next http.RoundTripper }

func (c counting) RoundTrip(request *http.Request) (*http.Response, error) {
	Sent(request.Method != http.MethodGet)
	return c.next.RoundTrip(request)
}
