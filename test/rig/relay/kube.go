package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/proc"
)

// Kube is an HTTP/2 proxy before a kube-apiserver that can treat each request
// differently. It ends TLS, so tokens pass through it and client certificates don't.
type Kube struct {
	server   *httptest.Server
	target   *url.URL
	upstream *http.Transport
	ctx      context.Context
	cancel   context.CancelFunc

	mu     sync.Mutex
	hook   func(Request) Fault
	counts map[string]int
}

// Request is what a hook is shown.
type Request struct {
	*http.Request
	// Verb is RBAC's name for the request: get, watch, create, update, patch or delete.
	Verb string
	// Resource is such as "leases"; it is empty for a request outside a namespace.
	Resource string
}

// Fault says what happens to one request. The zero value passes it on.
type Fault struct {
	// Delay holds the request back. It then reaches the server even if the client has given up.
	Delay time.Duration
	// ReplyDelay holds back the reply, and each event of a watch. It may be Forever.
	ReplyDelay time.Duration
	// EventDelay, if set, is asked in ReplyDelay's stead for each piece of the server's
	// reply, so that an open watch feels a slow spell that starts later.
	EventDelay func() time.Duration
	// Answered, if set, is called once a whole reply, the relay's own included, has been delivered.
	Answered func(status int)
	// Served, if set, is called when the server has answered, even if the client has gone.
	Served func(status int)
	// Hang neither passes the request on nor answers it.
	Hang bool
	// Status, if set, is answered in the server's stead, with RetryAfter in whole seconds if that is set.
	Status     int
	RetryAfter time.Duration
}

func (f Fault) replyDelay() time.Duration {
	if f.EventDelay != nil {
		return f.EventDelay()
	}
	return f.ReplyDelay
}

func (f Fault) answered(status int) {
	if f.Answered != nil {
		f.Answered(status)
	}
}

// NewKube starts a relay to the server that config names. It does not use
// config's credentials. The caller must Close it.
func NewKube(config *rest.Config) (*Kube, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := rest.TLSConfigFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	r := &Kube{target: target, counts: map[string]int{}}
	r.upstream = &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true, DisableCompression: true}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.server.EnableHTTP2 = true
	r.server.Config.BaseContext = func(net.Listener) context.Context { return r.ctx }
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0) // abandoned handshakes are expected
	r.server.StartTLS()
	return r, nil
}

// Config returns a copy of config that goes through the relay.
func (r *Kube) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = r.server.URL
	config.TLSClientConfig = rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}),
	}
	return config
}

// Close ends the relay and its requests.
func (r *Kube) Close() {
	r.cancel()
	r.server.CloseClientConnections()
	r.server.Close()
	r.upstream.CloseIdleConnections()
}

// SetHook has hook decide on each request from now on; nil passes all on. Calls
// are concurrent, and one that blocks holds its request back.
func (r *Kube) SetHook(hook func(Request) Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

// Counts returns how many requests of each verb have arrived.
func (r *Kube) Counts() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

func (r *Kube) serve(w http.ResponseWriter, in *http.Request) {
	payload, err := io.ReadAll(in.Body)
	abortIf(err != nil)
	request := Request{Request: in, Verb: verbOf(in), Resource: resourceOf(in)}
	fault := r.decide(request)
	if fault.Hang {
		<-in.Context().Done()
		abortIf(true)
	}
	// A write is on its way whatever the client does. A read can go with the client.
	ctx := r.ctx
	if in.Method == http.MethodGet {
		ctx = in.Context()
	}
	abortIf(!proc.Sleep(ctx, fault.Delay))
	if fault.Status != 0 {
		abortIf(!proc.Sleep(in.Context(), fault.ReplyDelay))
		refuse(w, fault)
		fault.answered(fault.Status)
		return
	}

	out := in.Clone(ctx)
	out.RequestURI, out.Host, out.URL.Scheme, out.URL.Host = "", "", r.target.Scheme, r.target.Host
	out.Body, out.ContentLength = http.NoBody, int64(len(payload))
	if len(payload) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(payload))
	}
	reply, err := r.upstream.RoundTrip(out)
	abortIf(err != nil)
	defer reply.Body.Close()
	if fault.Served != nil {
		fault.Served(reply.StatusCode)
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.StatusCode)
	body := io.Reader(reply.Body)
	if request.Verb == "watch" {
		body = &headerFirst{Reader: body}
	}
	err = delayedCopy(in.Context(), body, fault.replyDelay, func(data []byte) error {
		if _, err := w.Write(data); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
	abortIf(err != nil)
	fault.answered(reply.StatusCode)
}

func (r *Kube) decide(request Request) Fault {
	r.mu.Lock()
	r.counts[request.Verb]++
	hook := r.hook
	r.mu.Unlock()
	if hook == nil {
		return Fault{}
	}
	return hook(request)
}

// headerFirst begins with an empty read, so that a quiet watch's header is sent.
type headerFirst struct {
	io.Reader
	begun bool
}

func (h *headerFirst) Read(p []byte) (int, error) {
	if !h.begun {
		h.begun = true
		return 0, nil
	}
	return h.Reader.Read(p)
}

// abortIf resets the client's stream, which net/http offers only as a panic.
func abortIf(failed bool) {
	if failed {
		panic(http.ErrAbortHandler)
	}
}

func refuse(w http.ResponseWriter, fault Fault) {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Code: int32(fault.Status), Message: "injected fault: " + http.StatusText(fault.Status),
	}
	if seconds := int(fault.RetryAfter / time.Second); seconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(fault.Status)
	abortIf(json.NewEncoder(w).Encode(status) != nil)
}
