package kube

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

type agreeable struct{}

func (agreeable) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func TestWhenALockGetsAnotherLink(t *testing.T) {
	for name, c := range map[string]struct {
		locks        int
		age, silence time.Duration
		another      bool
	}{
		"a few that are answered":          {locks: crowd / 2, age: 5 * time.Second, another: true},
		"a crowd that is answered":         {locks: crowd, age: 5 * time.Second},
		"a crowd that isn't":               {locks: crowd, age: 5 * time.Second, silence: 2 * time.Second, another: true},
		"a crowd that hasn't tried lately": {locks: crowd, age: time.Minute, another: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport, err := NewTransport(&rest.Config{Host: "http://127.0.0.1", Transport: agreeable{}})
				require.NoError(t, err)
				var newest atomic.Uint64
				var session *Session
				for range c.locks {
					session = transport.dial(false, &newest)
				}
				time.Sleep(c.age)
				_, err = session.Do(t.Context(), Request{Path: "/version"})
				require.NoError(t, err)
				time.Sleep(c.silence)
				assert.Equal(t, c.another, transport.dial(true, &newest).link != session.link)
			})
		})
	}
}
