package relay_test

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/relay"
)

// proxied is a relay before a server that echoes writes and keeps watches open.
type proxied struct {
	*relay.Kube
	applied chan string
	send    func(ctx context.Context, method, query string) (*http.Response, error)
}

func newProxied(t *testing.T, fault relay.Fault) proxied {
	t.Parallel()
	p := proxied{applied: make(chan string, 10)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		body, _ := io.ReadAll(r.Body)
		p.applied <- r.Header.Get("Authorization")
		_, _ = w.Write(body)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	config := &rest.Config{Host: server.URL, BearerToken: "token"}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	var err error
	p.Kube, err = relay.NewKube(config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	p.SetHook(func(r relay.Request) relay.Fault {
		assert.Equal(t, "leases", r.Resource)
		return fault
	})
	config = p.Config(config)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	p.send = func(ctx context.Context, method, query string) (*http.Response, error) {
		url := config.Host + "/apis/coordination.k8s.io/v1/namespaces/shop/leases" + query
		request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader("record"))
		require.NoError(t, err)
		return client.Do(request)
	}
	return p
}

// put returns the reply with its body read.
func (p proxied) put(ctx context.Context) (reply http.Response, body string, err error) {
	response, err := p.send(ctx, http.MethodPut, "")
	if err != nil {
		return reply, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return *response, string(content), err
}

func TestRequestAndReplyAreDelayed(t *testing.T) {
	p := newProxied(t, relay.Fault{Delay: moment, ReplyDelay: moment})
	sent := time.Now()
	reply, body, err := p.put(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(sent), 2*moment)
	assert.Equal(t, "HTTP/2.0", reply.Proto)
	assert.Equal(t, "record", body)
	assert.Equal(t, "Bearer token", <-p.applied)
	assert.Equal(t, map[string]int{"update": 1}, p.Counts())
}

func TestAbandonedWriteStillArrives(t *testing.T) {
	p := newProxied(t, relay.Fault{})
	ctx, cancel := context.WithCancel(t.Context())
	p.SetHook(func(r relay.Request) relay.Fault {
		cancel()
		<-r.Context().Done()
		return relay.Fault{Delay: moment}
	})
	_, _, err := p.put(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.NotEmpty(t, <-p.applied)
}

func TestHungRequestIsNotApplied(t *testing.T) {
	p := newProxied(t, relay.Fault{Hang: true})
	ctx, cancel := context.WithTimeout(t.Context(), 3*moment)
	defer cancel()
	_, _, err := p.put(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Empty(t, p.applied)
}

func TestThrottledRequestIsNotApplied(t *testing.T) {
	p := newProxied(t, relay.Fault{Status: http.StatusTooManyRequests, RetryAfter: 8 * time.Second})
	reply, _, err := p.put(t.Context())
	require.NoError(t, err)
	assert.Equal(t, http.StatusTooManyRequests, reply.StatusCode)
	assert.Equal(t, "8", reply.Header.Get("Retry-After"))
	assert.Empty(t, p.applied)
}

func TestQuietWatchOpens(t *testing.T) {
	p := newProxied(t, relay.Fault{})
	response, err := p.send(t.Context(), http.MethodGet, "?watch=true")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, map[string]int{"watch": 1}, p.Counts())
}

func TestEventDelayReplacesReplyDelay(t *testing.T) {
	answered := make(chan int, 1)
	p := newProxied(t, relay.Fault{
		ReplyDelay: relay.Forever,
		EventDelay: func() time.Duration { return moment },
		Answered:   func(status int) { answered <- status },
	})
	sent := time.Now()
	_, _, err := p.put(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(sent), moment)
	assert.Equal(t, http.StatusOK, <-answered)
}
